"""python -m benchmarks.groups: compare the paper preset with the authors' figures, and the defaults with the preset.

It also prints 200 random pairs of a member and its explanation whose words differ, for labelling.
"""

import tempfile

import polars as pl

from benchmarks.data import HOTELS, INSTRUMENTS
from benchmarks.measure import submit_job


def run_grouping(corpus, output_directory, *options):
    submit_job("extract_explanations.py", corpus, "--out", output_directory, *options)
    tables = [pl.read_parquet(f"{output_directory}/current/{name}") for name in ("explanations", "explanation_members")]
    print(f"{corpus.name} {' '.join(options)}: {len(tables[0]):,} groups, {len(tables[1]):,} members")
    return tables


def main():
    with tempfile.TemporaryDirectory() as output_directory:
        run_grouping(INSTRUMENTS, output_directory, "--config", "paper")
        print("the authors' scripts: 106 groups, 1,775 members")
        _, paper_members = run_grouping(HOTELS, output_directory, "--config", "paper")
        explanations, members = run_grouping(HOTELS, output_directory)
    print(
        f"defaults: {len(members) / len(paper_members):.2f}x the members, "
        f"or {explanations['size'].sum() / len(paper_members):.2f}x by people"
    )
    pairs = members.join(explanations.select("explanation_id", explanation="text"), on="explanation_id")
    words = [pl.col(name).str.to_lowercase().str.extract_all(r"\w+") for name in ("text", "explanation")]
    differing = pairs.filter(words[0] != words[1]).sort("sentence_id", "text")
    for member, explanation in differing.sample(200, seed=0).select("text", "explanation").rows():
        print(f"{member} | {explanation}")


if __name__ == "__main__":
    main()
