"""Policy loading: YAML parsing, config models, validation and the label space."""
