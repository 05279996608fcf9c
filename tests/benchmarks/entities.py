"""Benchmark scoring 100,000 tagged sentences against seqeval, as whole processes.

python tests/benchmarks/entities.py
"""

import random
import sys

from timing import GOLDSPEC, main, print_comparison, time_command

POLICY = """
upstream: {files: gold.conll, format: conll, columns: {tokens: tokens, labels: tags}}
head: {type: entities}
"""
SEQEVAL_SCRIPT = """
from seqeval.metrics import classification_report

def read_tags(path):
    sentences = open(path, encoding="utf-8").read().strip().split("\\n\\n")
    return [[line.split()[-1] for line in sentence.split("\\n")] for sentence in sentences]

print(classification_report(read_tags("gold.conll"), read_tags("predicted.conll")))
"""


def write_sentences(directory, sentence_count=100_000):
    """Write sentences of about 18 tokens and 2 entities. The predictions change one tag in 20."""
    generator = random.Random(0)
    types = ["PER", "LOC", "ORG", "MISC"]
    with (directory / "gold.conll").open("w") as gold, (directory / "predicted.conll").open("w") as predicted:
        for _ in range(sentence_count):
            tags = []
            for _ in range(generator.randint(5, 27)):
                name = generator.choice(types)
                is_entity = generator.random() < 0.12
                tags += [f"B-{name}", *[f"I-{name}"] * generator.randrange(3)] if is_entity else ["O"]
            for tag in tags:
                token = f"w{generator.randrange(50_000)}"
                guess = tag if generator.random() > 0.05 else generator.choice(["O", "B-PER"])
                gold.write(f"{token}\t{tag}\n")
                predicted.write(f"{token}\t{guess}\n")
            gold.write("\n")
            predicted.write("\n")


def measure_entities(directory):
    write_sentences(directory)
    (directory / "p.yaml").write_text(POLICY)
    print("Build:", time_command([*GOLDSPEC, "build", "p.yaml"], directory))
    commands = {
        "goldspec": [*GOLDSPEC, "score", "p.yaml", "predicted.conll", "--format", "conll", "--by-position"],
        "seqeval": [sys.executable, "-c", SEQEVAL_SCRIPT],
    }
    print_comparison("Scoring 100,000 sentences", commands, directory, 3)


if __name__ == "__main__":
    main(measure_entities)
