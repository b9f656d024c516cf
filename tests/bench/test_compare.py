"""The parts of bench/compare that need no peer: its tables, files and limits on processes."""

import sys
import tempfile
import unittest
from pathlib import Path

import link
import results
import tables
from processes import Failure, Limits, run
from results import TREFOIL, Figures, Run, Trial, checked, ranked

SLOW = link.Link(1000, 20)


def figures(*times):
    return Figures.of(list(times), sent=2_500_000, rounds=1200, memory=40_000_000)


def timed(seconds, predicted=None):
    own = figures(seconds)
    own.predicted_seconds = predicted
    return [Trial({}, own, 0.0)]


def run_of(asked, cases):
    return Run("two cores", asked, link.Link(999, 20.1), {}, {}, cases=cases)


def python(code):
    return [sys.executable, "-c", code]


class Tables(unittest.TestCase):
    def test_a_wrong_result_never_wins(self):
        trials = [
            checked({"n": 1}, figures(0.1), (9.0, 0.5), 0.01),
            checked({"n": 2}, figures(0.1), (0.0, float("nan")), 0.01),
            checked({"n": 3}, figures(3.0), (1e-3, 1e-3), 0.01),
            checked({"n": 4}, figures(2.0), (1e-3, 1e-3), 0.01),
        ]
        self.assertEqual([t.settings["n"] for t in ranked(trials)], [4, 3, 1, 2])
        self.assertEqual([t.figures for t in trials[:2]], [None, None])

    def test_ratios_are_of_medians_and_show_losses_and_failures(self):
        own = figures(0.010, 0.020, 0.900)
        own.floor_seconds = 0.016
        found = {
            "relu": {
                TREFOIL: [Trial({}, own, 0.0)],
                "Slow": [Trial({"vector": 8}, figures(0.3, 0.1, 0.25), 2e-4)],
                "SPU": [Trial({}, figures(0.01), 0.0)],
                "Broken": [Trial(failure="a | b")],
            }
        }
        row = "| relu | 20 |  | 1.25 | 250 | 12.5 | 10 | **0.5** (4) | no result |  |"
        self.assertEqual(tables.times(None, found).splitlines()[2], row)
        details = tables.details(found).splitlines()
        slow = "| relu | Slow | 250 | 100 to 300 | 3 |  | 2.5 | 1,200 | 40 | 2.0e-04 | vector=8 |"
        self.assertEqual(details[3], slow)
        self.assertIn("| Broken | a / b |", details[5])
        self.assertEqual({line.count("|") for line in details}, {12})

    def test_a_calibrated_case_meets_the_rivals_of_its_model(self):
        found = {
            "bert-base": {TREFOIL: timed(30), "SPU": timed(120), "30c2fa8": timed(36)},
            "bert-base-calibrated": {TREFOIL: timed(20, predicted=25)},
            "one-batch": {TREFOIL: timed(1)},
            "twenty-batches": {TREFOIL: timed(3)},
        }
        self.assertEqual(
            tables.times(SLOW, found).splitlines()[2:5],
            [
                "| bert-base | 30,000 |  | 120,000 | 4 (1) | 36,000 | 1.2 |",
                "| bert-base-calibrated | 20,000 | 25,000 | 120,000 | 6 (5) | 36,000 "
                "| **1.8** (2) |",
                "| one-batch | 1,000 |  |  |  |  |  |",
            ],
        )
        self.assertEqual(
            tables.other_targets(SLOW, found).splitlines()[3:],
            [
                "| bert-base-calibrated: rounds | **1,200** | 700 |",
                "| twenty-batches: time over one-batch's | 3 | 4 |",
                "| bert-base-calibrated: relative error of the prediction | **0.25** | 0.2 |",
            ],
        )

    def test_one_host_has_targets_of_memory_and_of_the_embedding(self):
        found = {
            "products": {TREFOIL: timed(2), "30c2fa8": timed(4)},
            "relu": {TREFOIL: timed(4), "30c2fa8": timed(5)},
            "bert-base": {TREFOIL: timed(2, predicted=1.8)},
            "bert-embedding": {TREFOIL: timed(0.5)},
        }
        found["products"][TREFOIL][0].figures.peak_memory = 10_000_000
        found["relu"][TREFOIL][0].figures.peak_memory = None
        self.assertEqual(
            tables.times(None, found).splitlines()[2:5],
            [
                "| products | 2,000 |  |  | 4,000 | 2 (1.5) |",
                "| relu | 4,000 |  |  | 5,000 | **1.25** (1.5) |",
                "| bert-base | 2,000 | 1,800 |  |  |  |",
            ],
        )
        self.assertEqual(
            tables.other_targets(None, found).splitlines()[3:],
            [
                "| bert-embedding: time over bert-base's | **0.25** | 0.1 |",
                "| products: memory over 30c2fa8's | 0.25 | 0.5 |",
                "| bert-base: relative error of the prediction | 0.1 | 0.2 |",
            ],
        )


class Merging(unittest.TestCase):
    def test_saved_runs_merge_by_link_and_the_later_counts(self):
        runs = [
            run_of(SLOW, {"mlp": {TREFOIL: timed(4), "SPU": timed(6)}}),
            run_of(None, {"mlp": {TREFOIL: timed(1), "SPU": [Trial(failure="late")]}}),
            run_of(SLOW, {"mlp": {TREFOIL: timed(2)}, "relu": {TREFOIL: timed(5)}}),
        ]
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "compare.json")
            path.write_text(results.to_json(runs))
            loaded = results.load(path)
            path.write_text('{"format": 1, "runs": []}')
            self.assertRaisesRegex(ValueError, "format 2", results.load, path)
        self.assertEqual(loaded, runs)
        merged = results.by_link(loaded)
        self.assertEqual(list(merged[SLOW]), ["relu", "mlp"])
        self.assertEqual(results.ratio(merged[SLOW], "mlp", "SPU"), 3)
        self.assertEqual(merged[None], runs[1].cases)

    def test_a_link_is_a_rate_and_a_delay(self):
        self.assertEqual(link.parse("100/0.5"), link.Link(megabits=100, delay_ms=0.5))
        for text in ("100", "100/", "/5", "100/-1", "nan/1", "1/2/3"):
            self.assertRaises(ValueError, link.parse, text)


class Processes(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def test_each_has_its_own_output_and_peak(self):
        commands = [python("print(len(b'x' * 100_000_000))"), python("print('small')")]
        large, small = run(commands, self.folder, Limits(60, 1))
        self.assertEqual([large.output, small.output], ["100000000\n", "small\n"])
        self.assertGreater(large.peak_memory, 100e6)
        self.assertLess(small.peak_memory, 50e6)

    def test_one_failure_ends_the_others(self):
        commands = [["sleep", "1000"], python("raise SystemExit('no key')")]
        with self.assertRaisesRegex(Failure, "status 1: no key"):
            run(commands, self.folder, Limits(1000, 1))

    def test_the_limits_are_named(self):
        with self.assertRaisesRegex(Failure, r"did not finish in 0\.2 s"):
            run([["sleep", "1000"]], self.folder, Limits(0.2, 1))
        with self.assertRaisesRegex(Failure, r"more than 0\.1 GB"):
            run([python("b'x' * 200_000_000")], self.folder, Limits(60, 0.1))


if __name__ == "__main__":
    unittest.main()
