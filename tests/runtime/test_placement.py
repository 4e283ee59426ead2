"""Which card a rank takes, for each way in which a scheduler shows them. The cards are made up."""

import json
import shlex

import pytest
from harness import BUILD, MPIRUN

PROBE = BUILD / "tests" / "placement_probe"


def launch(command, program, views):
    ranks = [f"-n 1 env CUDA_VISIBLE_DEVICES={view} {program}" for view in views]
    return command.shell(f"{shlex.join(MPIRUN)} {' : '.join(ranks)}")


@pytest.mark.parametrize(
    ("views", "cards"),
    [
        pytest.param(["0,1,2,3"] * 4, "0 1 2 3", id="all see all"),
        pytest.param(["2", "0", "3", "1"], "2 0 3 1", id="each sees its own"),
        pytest.param(["GPU-a1,GPU-b2"] * 2, "GPU-a1 GPU-b2", id="by name"),
        pytest.param(["0,1", "0,1", "2,3", "2,3"], "0 1 2 3", id="by socket, in blocks"),
        pytest.param(["0,1", "2,3", "0,1", "2,3"], "0 2 1 3", id="by socket, in turns"),
        pytest.param(["0,1,2", "1,2,0", "2,0,1"], "0 1 2", id="own card first"),
        pytest.param(["5,7"] * 3, "5 7 5", id="fewer cards than ranks"),
        pytest.param(["0", "", "1"], "cpu cpu cpu", id="one rank sees none"),
    ],
)
def test_views(cpu, views, cards):
    lines = sorted(line.split() for line in launch(cpu, PROBE, views).splitlines())
    assert [line[1] for line in lines] == cards.split()
    assert {int(line[2]) for line in lines} == {len(set(cards.split()) - {"cpu"})}


def test_a_real_card_is_known_by_its_uuid(gpu):
    uuid = gpu.run("info", output=None).report["placement"][0]["uuid"]
    report = json.loads(launch(gpu, "anyrank info --json", ["0", f"GPU-{uuid[:8]}"]))
    assert (report["gpus"], {rank["uuid"] for rank in report["placement"]}) == (1, {uuid})
