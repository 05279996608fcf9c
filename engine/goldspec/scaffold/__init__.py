"""Policy inference for `init`, the only part of the engine that uses heuristics."""
