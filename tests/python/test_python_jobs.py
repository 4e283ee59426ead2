"""The package in processes of its own: under MPI, beside mpi4py, and under Ctrl-C."""

import pytest
from harness import MPIRUN
from python_job import run


def test_uneven_and_empty_shares(anyrank):
    code = f"""
        import anyrank as ar, numpy as np, scipy.sparse
        from mpi4py import MPI
        comm, rng = MPI.COMM_WORLD, np.random.default_rng(0)
        alone = dict(backend={anyrank.backend!r})
        shared = alone | dict(comm=comm)
        own = [slice(0, 37), slice(0, 0), slice(37, 40)][comm.rank]
        X, A = rng.random((40, 9)), scipy.sparse.csr_array(9 * np.eye(40) + np.eye(40, k=5))

        def same(call, name, *arrays, **options):
            whole, part = call(*arrays, **options, **alone), call(*(a[own] for a in arrays), **options, **shared)
            assert whole.digest == part.digest
            expected = getattr(whole, name)
            assert np.array_equal(getattr(part, name), expected[own] if len(expected) == 40 else expected), name

        same(ar.kmeans, "all_distances", X, init=X[:3], all_distances=True, precision="f32")
        same(ar.poisson, "u", X, left=1)
        same(ar.solve, "x", A, X[:, 0])
        same(ar.norm, "norms", X)
        same(ar.sfft, "bins", X[:, 0], k=2)
        assert ar.norm(X[own].astype("f4").tolist(), **shared).digest == ar.norm(X.astype("f4").tolist(), **alone).digest
        with ar.PoissonPlan(coefficient=X[own], **shared) as plan:
            assert np.array_equal(plan.solve(X[own]).u, ar.poisson(X, coefficient=X, **alone).u[own])
        line = scipy.sparse.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(100, 100))
        L, rows = scipy.sparse.kronsum(line, line, "csr"), [slice(0, 9000), slice(0, 0), slice(9000, None)][comm.rank]
        changed, digests = L + 1e-3 * scipy.sparse.eye_array(10000), []
        for options, part in (alone, slice(None)), (shared, rows):
            plan = ar.SolvePlan(L[part], **options)
            plan.update(changed[part])
            digests.append(plan.solve(np.ones(10000)[part]).digest)
        assert digests[0] == digests[1]
        model = ar.KMeans(3, **shared).fit(X[own])
        assert len(set(comm.allgather(model.digest_))) == 1 and np.array_equal(model.predict(X[own]), model.labels_)
        pair = comm.Split(comm.rank == 0)
        assert ar.norm([1], **alone, comm=pair).one == pair.size
        assert len(ar.read("gen:uniform,shape=6", comm=comm)) == 2
        print("done")
    """
    assert run(anyrank, code, ranks=3).count("done") == 3


def test_bad_input_on_one_rank_raises_on_all(cpu):
    code = """
        import anyrank as ar, numpy as np
        from mpi4py import MPI
        comm, X = MPI.COMM_WORLD, np.arange(8.0).reshape(4, 2) ** 2
        odd = comm.rank == 1
        for call, cause in [
            (lambda: ar.kmeans([["x"]] if odd else X, 2, comm=comm), "array of numbers"),
            (lambda: ar.kmeans(X * (np.nan if odd else 1), 2, comm=comm), "finite"),
            (lambda: ar.kmeans(X[:, : 1 + odd], 2, comm=comm), "points"),
            (lambda: ar.kmeans(X, 2 + odd, comm=comm), "ranks 0 and 1 differ on k"),
            (lambda: ar.kmeans(X, 2, weights=X[:, 0] if odd else None, comm=comm), "weights"),
            (lambda: ar.KMeans(2, comm=comm).fit(X[:, 0] if odd else X), "two axes"),
            (lambda: ar.KMeans(2, comm=comm, init="x" if odd else "first").fit(X), "init"),
            (lambda: ar.norm(X, comm=comm, **({"bad": 1} if odd else {})), "bad"),
        ]:
            try:
                call()
            except (ValueError, TypeError, RuntimeError) as error:
                assert cause in str(error), error
                print("raised")
    """
    assert run(cpu, code, ranks=3).count("raised") == 3 * 8


def test_a_communicator_keeps_one_context_until_it_is_freed(anyrank):
    code = f"""
        import anyrank as ar, weakref
        from anyrank import _contexts
        from mpi4py import MPI
        comm = MPI.COMM_WORLD.Dup()
        how = dict(backend={anyrank.backend!r}, comm=comm)
        ar.norm([1], **how)
        context = weakref.ref(_contexts.kept(comm))
        with ar.SolvePlan("gen:tridiag,n=4", **how) as plan:
            assert ar.norm([1], **how).one == 2 and len(plan.solve([1, 1]).x) == 2
        assert _contexts.kept(comm) is context()
        comm.Free()
        print("freed" * (context() is None))
    """
    assert run(anyrank, code, ranks=2).count("freed") == 2


def test_plans_in_a_cycle_are_collected(anyrank):
    code = f"""
        import anyrank as ar, gc
        how = dict(backend={anyrank.backend!r})
        cycle = [ar.SolvePlan("gen:laplace,grid=30x30", **how), ar.PoissonPlan(grid=(9, 9), **how)]
        cycle.append(cycle)
        del cycle
        print(gc.collect() > 0)
    """
    assert run(anyrank, code, env={"MALLOC_PERTURB_": "165"}).strip() == "True"


def test_an_uncaught_exception_ends_the_job(cpu):
    code = """
        import anyrank
        from mpi4py import MPI
        assert MPI.COMM_WORLD.rank != 1, "gone wrong"
        anyrank.norm([1], comm=MPI.COMM_WORLD)
    """
    assert "gone wrong" in run(cpu, code, ranks=2, status=1)


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("when", ["before", "after", "never"])
def test_mpi4py_may_be_imported_at_any_time(cpu, when, ranks):
    code = f"""
        if {when == "before"}: from mpi4py import MPI
        import anyrank, sys
        assert anyrank.norm([3, 4]).fro == 5
        if {when == "after"}: from mpi4py import MPI
        total = {ranks}.0 if "mpi4py" not in sys.modules else anyrank.norm([1], comm=MPI.COMM_WORLD).one
        print(f"sum {{total}}")
    """
    assert run(cpu, code, ranks).count(f"sum {ranks}.0") == ranks


def test_a_lone_process_can_still_start_a_job(cpu):
    code = f"""
        import anyrank, subprocess
        anyrank.norm([1])
        subprocess.run([*{MPIRUN}, "-n", "2", "anyrank", "norm", "gen:tridiag,n=9"], check=True)
    """
    assert "2 ranks" in run(cpu, code)


def test_an_mpi4py_of_another_mpi(cpu):
    code = """
        import anyrank
        from mpi4py import MPI
        MPI.Get_library_version = lambda: "Another MPI 9"
        anyrank.norm([1], comm=MPI.COMM_WORLD)
    """
    assert "mpi4py uses 'Another MPI 9'" in run(cpu, code, status=1)


@pytest.mark.parametrize("ranks", [1, 2])
def test_ctrl_c_ends_a_call(anyrank, ranks):
    code = f"""
        import anyrank as ar, os, signal, threading
        from mpi4py import MPI
        signal.signal(signal.SIGINT, signal.default_int_handler)
        how = dict(backend={anyrank.backend!r}, comm=MPI.COMM_WORLD)
        ar.norm([1], **how)
        for call in [
            lambda: ar.poisson(grid=(99, 99), left=1, method="jacobi", iterations=10**12, **how),
            lambda: ar.kmeans("gen:blobs,n=1e4,d=4,k=9", 9, n_init=10**9, **how),
            lambda: ar.solve("gen:tridiag,n=1e5", method="jacobi", iterations=10**12, **how),
        ]:
            if MPI.COMM_WORLD.rank == 0:
                threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                call()
            except KeyboardInterrupt:
                assert ar.norm([1], **how).max == 1
                print("stopped")
    """
    assert run(anyrank, code, ranks).count("stopped") == 3 * ranks


def test_one_rank_of_two_works_alone_without_starting_mpi(cpu):
    code = """
        import os, anyrank as ar, mpi4py
        mpi4py.rc.initialize = False
        from mpi4py import MPI
        if os.environ.get("PMIX_RANK", os.environ.get("PMI_RANK")) == "0":
            print("norm", ar.norm([3, 4], backend="cpu").fro, MPI.Is_initialized())
    """
    assert "norm 5.0 False" in run(cpu, code, ranks=2)
