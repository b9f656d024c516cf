"""The parts of bench/compare that need no peer: its tables, and its limits on processes."""

import sys
import tempfile
import unittest
from pathlib import Path

import results
from processes import Failure, Limits, run
from results import TREFOIL, Figures, Trial, checked, ranked


def figures(*times):
    return Figures.of(list(times), sent=2_500_000, rounds=1200, memory=40_000_000)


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
                "Fast": [Trial({}, figures(0.01), 0.0)],
                "Broken": [Trial(failure="a | b")],
            }
        }
        summary = results.summary(found, ["Slow", "Fast", "Broken"]).splitlines()
        self.assertEqual(summary[2], "| relu | 20 | 1.25 | 250 | 12.5 | 10 | 0.5 | no result |  |")
        details = results.details(found).splitlines()
        slow = "| relu | Slow | 250 | 100 to 300 | 3 | 2.5 | 1,200 | 40 | 2.0e-04 | vector=8 |"
        self.assertEqual(details[3], slow)
        self.assertIn("| Broken | a / b |", details[5])
        self.assertEqual({line.count("|") for line in details}, {11})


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
