import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

DATA = Path(os.environ.get("FACEDL_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def real_data():
    """The folder of real faces. Tests that need it skip without it, except in CI."""
    if not (DATA / "YaleB_32x32.mat").exists():
        reason = "no real face data: set FACEDL_DATA to the folder with YaleB_32x32.mat"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return DATA


@pytest.fixture
def dask_client(tmp_path):
    """A client of two worker processes on loopback."""
    from distributed import Client, LocalCluster

    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client
