import numpy as np
from numpy.testing import assert_array_equal

import aloof
from aloof.methods.findings import SERIES_KINDS
from aloof.methods.series import cohorts
from support.readings import fleet, found


def test_a_fleet_on_a_cluster_gets_the_answers_of_one_in_memory(client, tmp_path, monkeypatch):
    monkeypatch.setattr(cohorts, "_READINGS", 2000)
    values = np.random.default_rng(0).normal(100, 2, (64, 90)).round(2)
    values[:, 20] -= 30
    values[7, 50] = 160
    fleet(values, "1d").write_parquet(path := tmp_path / "fleet.parquet", row_group_size=1000)
    whole = aloof.detect(path, checks=SERIES_KINDS)
    spread = aloof.detect(path, checks=SERIES_KINDS, client=client)
    assert_array_equal(spread.scores, whole.scores)
    assert spread.findings.equals(whole.findings)
    assert found(spread, "kind", "group") == [("shared", None), ("spike", "m7")]
