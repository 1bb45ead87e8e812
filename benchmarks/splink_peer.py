"""Splink, set up for each table as its tutorials advise: `python -m benchmarks.splink_peer FOLDER OUTPUT [CUT...]`.

It writes the clusters or links at each of these probabilities, or else at 0.5.
"""

import json
import sys
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import pandas
import splink.comparison_library as compare
from splink import DuckDBAPI, Linker, SettingsCreator, block_on

from .timing import peak_gb


class Setup(NamedTuple):
    """Each rule is the columns that must be equal."""

    comparisons: list[Any]
    blocking: list[list[str]]
    certain: list[list[str]]
    training: list[list[str]]
    sampled_pairs: float = 2e6


def _by_frequency(column: str) -> Any:
    return compare.ExactMatch(column).configure(term_frequency_adjustments=True)


def _setups() -> dict[str, Setup]:
    names = [compare.NameComparison("given_name"), compare.NameComparison("surname")]
    born = compare.DateOfBirthComparison("date_of_birth", input_is_string=True, datetime_format="%Y%m%d")
    setups = {
        "people": Setup(
            [
                *map(compare.NameComparison, ("first_name", "surname")),
                compare.DateOfBirthComparison("dob", input_is_string=True),
                _by_frequency("city"),
                compare.EmailComparison("email"),
            ],
            [["first_name"], ["surname"], ["dob"], ["email"]],
            [["first_name", "surname", "dob"], ["email"]],
            [["first_name", "surname"], ["dob"]],
        ),
        "febrl4": Setup(
            [
                *names,
                born,
                *(compare.DamerauLevenshteinAtThresholds(each, [1, 2]) for each in ("soc_sec_id", "postcode")),
                *(compare.JaroWinklerAtThresholds(each) for each in ("address_1", "suburb")),
                _by_frequency("street_number"),
            ],
            [["given_name", "surname"], ["date_of_birth"], ["soc_sec_id"], ["address_1"], ["postcode"]],
            [["soc_sec_id"], ["given_name", "surname", "date_of_birth"]],
            [["date_of_birth"], ["postcode"]],
        ),
        "childcare": Setup(
            [
                *map(compare.JaroWinklerAtThresholds, ("name", "address")),
                _by_frequency("zip"),
                compare.DamerauLevenshteinAtThresholds("phone", [1]),
            ],
            [["name"], ["address"], ["zip"], ["phone"]],
            [["name", "address"], ["address", "phone"]],
            [["phone"], ["address"]],
        ),
    }
    # In a large table one name is shared by thousands, so its guide blocks on two columns at once, and samples more.
    twos = [
        [*two] for two in combinations(("first_name", "surname", "dob", "city"), 2) if two != ("first_name", "city")
    ]
    training = [["email"], ["surname", "dob"]]
    large = setups["people"]._replace(blocking=[*twos, ["email"]], training=training, sampled_pairs=1e7)
    return setups | {"many-people": large}


def _cleaned(file: Path) -> pandas.DataFrame:
    """Splink's guide asks for lower case, no stray punctuation, and nulls for blanks."""
    table = pandas.read_csv(file, dtype=str)
    for column in table.columns[1:]:
        cells = table[column].str.lower().str.replace(r"[^\w@. -]|\.(?!\w)", "", regex=True).str.split().str.join(" ")
        table[column] = cells.replace("", None)
    return table


def _one_to_one(scored: pandas.DataFrame) -> list[tuple[str, str]]:
    links, taken = [], set[tuple[int, str]]()
    for link in scored.sort_values("match_weight", ascending=False)[["id_l", "id_r"]].itertuples(index=False):
        if taken.isdisjoint(enumerate(link)):
            links.append(tuple(link))
            taken.update(enumerate(link))
    return links


def main(folder: Path, output: Path, thresholds: tuple[float, ...]) -> None:
    setup, database = _setups()[folder.name], DuckDBAPI()
    tables = {file.stem: _cleaned(file) for file in sorted(folder.glob("table*.csv"))}
    settings = SettingsCreator(
        link_type="dedupe_only" if len(tables) == 1 else "link_only",
        unique_id_column_name="id",
        comparisons=setup.comparisons,
        blocking_rules_to_generate_predictions=[block_on(*rule) for rule in setup.blocking],
    )
    registered = [database.register(table, dataset_display_name=f"{name}_rows") for name, table in tables.items()]
    linker = Linker(registered, settings, log_level=None)
    linker.training.estimate_probability_two_random_records_match([block_on(*rule) for rule in setup.certain], 0.7)
    linker.training.estimate_u_using_random_sampling(max_pairs=setup.sampled_pairs, seed=0)
    for rule in setup.training:
        linker.training.estimate_parameters_using_expectation_maximisation(block_on(*rule))
    scored, results = linker.inference.predict(threshold_match_probability=min(thresholds)), []
    for threshold in thresholds:
        if len(tables) == 1:
            clusters = linker.clustering.cluster_pairwise_predictions_at_threshold(scored, threshold)
            results.append(clusters.as_pandas_dataframe().set_index("id")["cluster_id"][tables["table"]["id"]].tolist())
        else:
            results.append(_one_to_one(scored.as_pandas_dataframe().query("match_probability >= @threshold")))
    output.write_text(json.dumps(results))
    print(json.dumps({"peak_gb": peak_gb()}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), tuple(map(float, sys.argv[3:])) or (0.5,))
