"""Outputs that are never lost, inputs that are not ready or not ours, and inputs under load."""

import errno
import gzip
import json
import struct
import zlib

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse
from harness import BINARY, assert_equal, cached, fault, gpu_is_usable
from python_job import run

on_uneven_ranks = pytest.mark.parametrize("ranks", [1, 3])
POINTS = "gen:blobs,n=50,d=2,k=2 -k 2"
OUTPUTS = ["a.h5", "labels.csv", "centroids.npy"]
ALL_OUTPUTS = "-o a.h5 --labels-out labels.csv --centroids-out centroids.npy"
unsanitized = pytest.mark.skipif(cached("ANYRANK_SANITIZE") == "ON", reason="ASan maps terabytes")


def contents(command):
    return {path.name: path.read_bytes() for path in command.folder.iterdir()}


@on_uneven_ranks
@pytest.mark.parametrize("name", ["keep.png", "keep.XLSX", "keep.nc", "keep.vtkhdf"])
def test_an_output_with_another_formats_ending_is_refused(cpu, name, ranks):
    (cpu.folder / name).write_text("precious")
    assert name in cpu.refuse("kmeans absent.csv -k 2 -o", name, ranks=ranks)
    assert contents(cpu) == {name: b"precious"}


@on_uneven_ranks
def test_two_outputs_may_not_be_one_file(cpu, ranks):
    (cpu.folder / "here").symlink_to(".")
    for other in "./s.csv", "here/s.csv":
        message = cpu.refuse(
            "kmeans", POINTS, "--labels-out s.csv --centroids-out", other, ranks=ranks
        )
        assert "same file" in message


@pytest.mark.slow
@pytest.mark.parametrize("earlier", [OUTPUTS, OUTPUTS[1:]], ids=["all", "some"])
def test_whichever_call_fails_the_outputs_change_together(cpu, earlier):
    for name in earlier:
        (cpu.folder / name).write_text("earlier")
    before, struck = contents(cpu), []
    for number in range(1, 200):
        done = cpu.execute("kmeans", POINTS, ALL_OUTPUTS, env=fault("fail", number))
        if done.returncode:
            assert contents(cpu) == before and "Input/output error" in done.stderr, done.stderr
            struck += done.stderr.split("fault: ")[1:]
            continue
        assert sorted(contents(cpu)) == sorted(OUTPUTS) and b"earlier" not in contents(cpu).values()
        if "fault: " not in done.stderr:
            break
        before = contents(cpu)
    assert sum(call.startswith("rename") for call in struck) == 3


@pytest.mark.parametrize(("number", "status"), [(524, 0), (errno.EINVAL, 0), (errno.ENOSPC, 1)])
def test_a_file_system_need_not_reserve_space(cpu, number, status):
    done = cpu.execute("kmeans", POINTS, ALL_OUTPUTS, env=fault("refuse", number))
    assert done.returncode == status and len(contents(cpu)) == 3 * (1 - status), done.stderr


@on_uneven_ranks
@pytest.mark.parametrize(
    "name", ["run:1.h5", f"{'x' * 247}/a.h5", "12:30/a.h5"], ids=["colon", "long", "folder"]
)
def test_a_path_that_mpi_io_cannot_take_is_written(cpu, name, ranks):
    (cpu.folder / name).parent.mkdir(exist_ok=True)
    out = cpu.run("kmeans", POINTS, "--io mpiio --io-hint a=b", output=name, ranks=ranks)
    assert_equal(out["labels"], cpu.run("kmeans", POINTS)["labels"])
    assert out.report["io"] == "direct"


@on_uneven_ranks
def test_an_hdf5_file_that_is_being_written_is_refused(cpu, ranks):
    with h5py.File(cpu.folder / "link.h5", "w") as file:
        file["x"] = h5py.ExternalLink("a.h5", "x")
    with h5py.File(cpu.folder / "a.h5", "w") as file:
        file.create_dataset("x", (9,), "f8")[:4] = 1
        file.flush()
        for name in "a.h5", "link.h5":
            assert "open for writing" in cpu.refuse("norm", name, ranks=ranks)
    assert cpu.run("norm a.h5", ranks=ranks).result["one"] == 4


@on_uneven_ranks
@pytest.mark.parametrize("shuffle", [False, True])
def test_lzf_chunks_are_read(cpu, shuffle, ranks):
    values = np.r_[np.arange(3000.0) // 7, np.random.default_rng(0).random(1000)].reshape(200, 20)
    with h5py.File(cpu.folder / "a.h5", "w") as file:
        file.create_dataset("x", data=values, chunks=(30, 20), compression="lzf", shuffle=shuffle)
    assert_equal(cpu.read("a.h5", ranks=ranks), values)


@on_uneven_ranks
def test_formats_that_are_not_read_are_named(cpu, ranks):
    scipy.io.hb_write(cpu.folder / "a.rua", scipy.sparse.csc_array(np.eye(3)))
    files = {
        "a.rua.gz": (gzip.compress((cpu.folder / "a.rua").read_bytes()), "hb_read"),
        "a.rua": ((cpu.folder / "a.rua").read_bytes(), "Harwell-Boeing"),
        "a.dat": (struct.pack(">6id", 1211216, 1, 1, 1, 1, 0, 2.0), "PETSc binary"),
        "a.vti": (b'<?xml version="1.0"?>\n<VTKFile type="ImageData">\n1 2 3\n4 5 6\n', "VTK XML"),
        "b.vti": (b'<VTKFile type="ImageData"><AppendedData encoding="raw">_\0\0\1', "VTK XML"),
        "a.mhd": (b"ObjectType = Image\nNDims = 3\nDimSize = 4 4 4\n", "MetaImage"),
    }
    for name, (stored, named) in files.items():
        (cpu.folder / name).write_bytes(stored)
        assert named in cpu.refuse("norm", name, ranks=ranks)


@pytest.mark.parametrize("name", ["a.npz", "a.gz:f64,cols=4"])
def test_a_stream_is_inflated_once_for_each_pass(cpu, name):
    points = np.random.default_rng(0).random((60000, 4))
    np.savez_compressed(cpu.folder / "a.npz", points)
    (cpu.folder / "a.gz").write_bytes(gzip.compress(points.tobytes(), 1))
    job = "-k 3 --init first --iterations 2"
    out = cpu.run("kmeans", name, job, "--memory-limit 40K", ranks=3)
    assert out.result["streamed"] and out.bits == cpu.run("kmeans", points, job).bits
    code = f"""
        import anyrank, os
        def bytes_read():
            return int(open("/proc/self/io").read().split()[1])
        anyrank.norm([1], backend="cpu")
        before = bytes_read()
        anyrank.kmeans({name!r}, 3, init="first", iterations=2, memory_limit="40K", backend="cpu")
        print((bytes_read() - before) // os.path.getsize({name.partition(":")[0]!r}))
    """
    assert int(run(cpu, code)) < 25


@unsanitized
def test_ids_take_memory_by_their_total_length(cpu):
    rows = "".join(f"{'x' * 20000 if i == 7 else i}a,{i % 5}\n" for i in range(100000))
    (cpu.folder / "a.csv").write_text("id,x\n" + rows)
    code = """
        import anyrank
        def peak():
            return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
        anyrank.norm([1], backend="cpu")
        before = peak()
        anyrank.kmeans("a.csv", 2, id="id", labels_out="labels.csv", backend="cpu")
        print(peak() - before)
    """
    assert int(run(cpu, code).split()[-1]) < 50000
    assert (cpu.folder / "labels.csv").read_text().splitlines()[8].startswith("x" * 20000 + "a,")


@unsanitized
@pytest.mark.slow
def test_what_exceeds_a_cap_on_memory_is_refused_quickly(cpu):
    packer = zlib.compressobj(9, wbits=31)
    (cpu.folder / "a.gz").write_bytes((packer.compress(b"1,2\n" * 2**22) + packer.flush()) * 4000)
    index = json.dumps({"__metadata__": [{}] * 20_000_000}).encode()
    (cpu.folder / "a.safetensors").write_bytes(struct.pack("<Q", len(index)) + index)
    for name in "a.gz", "a.gz:f32", "a.safetensors":
        script = f"ulimit -d 1000000; {BINARY} norm {name} --backend cpu --threads 1 2>&1"
        assert "the limit that the free memory sets" in cpu.shell(script, status=1, timeout=20)


def test_a_plan_does_not_hang_a_forked_child(cpu):
    code = """
        import anyrank, numpy as np, os
        plan = anyrank.PoissonPlan(grid=(257, 257), backend="cpu", threads=2)
        plan.solve(np.ones((257, 257)))
        if os.fork() == 0:
            try:
                plan.solve(np.ones((257, 257)))
            except RuntimeError as error:
                print(error, flush=True)
            os._exit(0)
        os.wait()
        print(plan.solve(np.ones((257, 257))).stop)
    """
    output = run(cpu, code)
    assert "does not survive a fork" in output and "converged" in output


def test_ctrl_c_ends_a_run_of_frames(anyrank):
    code = f"""
        import anyrank, numpy as np, os, signal, threading, time
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
        samples, how = np.random.default_rng(0).random(2**23), dict(backend={anyrank.backend!r})
        anyrank.sfft(samples[:9999], 1, frame=999, **how)
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        start = time.monotonic()
        try:
            anyrank.sfft(samples, 1, frame=2**18, hop=16, average=True, **how)
        except KeyboardInterrupt:
            print(time.monotonic() - start)
    """
    assert float(run(anyrank, code)) < 10


def test_falling_back_from_a_gpu_is_said_aloud(cpu):
    if gpu_is_usable():
        pytest.skip("the GPU works")
    for visible, warned in ("0", True), ("", False):
        env = fault("card", 0) | {"CUDA_VISIBLE_DEVICES": visible}
        out = cpu.run("norm gen:uniform,shape=3 --backend auto", env=env, ranks=2)
        assert ["a GPU is present" in text for text in out.report["warnings"]] == [True] * warned
