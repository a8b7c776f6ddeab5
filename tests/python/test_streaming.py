"""The command on files larger than its blocks, on full disks, and on ranks that are stopped or misled."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import hotloop as hl
from hotloop._native import variant

PROGRAM = Path(variant.__path__[0], "bin", "hotloop")
OWN_MOUNTS = ("unshare", "--map-root-user", "--mount")


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs the command in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def hotloop(*arguments, status=0, launcher=(), **options):
        words = list(map(str, [*launcher, PROGRAM, *arguments, "--quiet"]))
        done = subprocess.run(words, capture_output=True, text=True, timeout=120, check=False, **options)
        assert done.returncode == status, done.stderr
        return done

    return hotloop


def temperatures(shape, order="C"):
    return np.asarray(30 * np.random.default_rng(0).random(shape, np.float32), order=order)


def save_uncached(name, array):
    with open(name, "wb") as file:
        np.save(file, array)
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


@pytest.mark.parametrize(
    ("shape", "order", "axis", "ranks"),
    [
        ((2_500_000,), "C", 0, 0),
        ((3, 1_200_000), "C", 0, 0),
        ((1500, 2001), "F", 1, 0),
        ((40, 300, 250), "C", 1, 3),
    ],
)
def test_running_sums_go_on_from_block_to_block(run, request, shape, order, axis, ranks):
    t = temperatures(shape, order)
    save_uncached("t.npy", t)
    launcher = request.getfixturevalue("mpirun")(ranks) if ranks else ()
    run("map", "t / 7", "t.npy", "--accumulate", axis, "-o", "out.npy", "--device", "cpu", launcher=launcher)
    assert_array_equal(np.load("out.npy"), np.cumsum(t / 7, axis, "f8").astype(t.dtype), strict=True)


def test_files_in_both_memory_orders_go_together(run):
    t = temperatures((1500, 2001))
    np.save("c.npy", t)
    np.save("f.npy", np.asfortranarray(t[::-1]))
    run("map", "a - b", "a=c.npy", "b=f.npy", "-o", "out.npy")
    assert_array_equal(np.load("out.npy"), t - t[::-1], strict=True)


@pytest.mark.parametrize(("save", "order"), [(np.save, "C"), (save_uncached, "C"), (np.save, "F")])
def test_crop_streams_with_the_bits_of_memory(run, save, order):
    t = temperatures((100, 70_001), order)
    save("t.npy", t)
    run("crop", "t.npy", "-o", "out.npy")
    assert_array_equal(np.load("out.npy"), hl.crop.develop(t, device="cpu").index, strict=True)


@pytest.mark.parametrize(
    "arguments",
    [
        ("sum", "big.npy", "--column", 1, "--column", 2),
        ("map", "t / 7", "big.npy", "--accumulate", 0, "-o", "null.npy"),
    ],
)
def test_memory_does_not_follow_the_file(run, measured, arguments):
    np.lib.format.open_memmap("big.npy", "w+", np.float32, (30_000_000, 2))
    os.symlink(os.devnull, "null.npy")
    run(*arguments)  # Any compiler has its turn here. A smaller file would need another kernel.
    done = run(*arguments, launcher=measured)
    assert int(done.stderr) < 100_000  # kilobytes, of 240,000


@pytest.fixture(scope="module")
def on_a_small_disk(tmp_path_factory):
    """A launcher with 256 kB in the folder `disk`, and an earlier output. It shows what is left there."""
    probe = [*OWN_MOUNTS, "mount", "-t", "tmpfs", "none", str(tmp_path_factory.mktemp("disk"))]
    if subprocess.run(["env", *probe], capture_output=True, check=False).returncode != 0:
        pytest.skip("needs the right to mount a tmpfs in a namespace of its own")
    script = """mkdir disk && mount -t tmpfs -o size=256k none disk && echo earlier > "$0" || exit
        "$@"; status=$?; ls -A disk; cat "$0"; exit $status"""
    return lambda output: (*OWN_MOUNTS, "sh", "-c", script, output)


@pytest.mark.parametrize(
    ("arguments", "name", "ranks"),
    [
        *((("sum", "t.npy", "--axis", 0), name, ranks) for name in ("a.npy", "a.csv") for ranks in (0, 2)),
        (("crop", "t.npy"), "a.npy", 0),
        (("crop", "t.npy"), "a.csv", 0),
        (("crop", "t.npy"), "a.nc", 0),
        (("crop", "t.npy", "--save", "index"), "a.nc", 3),
        (("factorize", "ratings.csv", "--epochs", 1), "a.model", 0),
        (("factorize", "ratings.csv", "--epochs", 1), "a.model", 2),
    ],
)
def test_a_full_disk_leaves_the_earlier_output_and_nothing_else(
    run, on_a_small_disk, request, arguments, name, ranks
):
    np.save("t.npy", temperatures((3, 800_000 if arguments[0] == "sum" else 100_000)))
    Path("ratings.csv").write_text("".join(f"{user},{user % 7},{user % 5}\n" for user in range(5000)))
    launcher = (
        *on_a_small_disk(f"disk/{name}"),
        *(request.getfixturevalue("mpirun")(ranks) if ranks else ()),
    )
    done = run(*arguments, "-o", f"disk/{name}", status=2, launcher=launcher)
    assert done.stdout.split() == [name, "earlier"]
    [message] = [line for line in done.stderr.splitlines() if line.startswith("hotloop: ")]
    assert f"disk/{name}: No space left on device" in message


@pytest.mark.parametrize(
    "arguments",
    [
        ("map", "t / 7", "t=t.npy"),
        ("map", "t / 7", "t=t.npy:1"),
        ("neat", "n.json", "x.npy", "--targets", "t.npy"),
    ],
)
def test_no_input_is_replaced(run, arguments):
    np.save("t.npy", temperatures((2, 2)))
    assert "would replace the input t.npy" in run(*arguments, "-o", "t.npy", status=2).stderr


def test_ranks_refuse_a_pipe(run, mpirun):
    done = run("sum", "-", input="1\n2\n", status=2, launcher=mpirun(2))
    assert done.stderr.count("ranks cannot share") == 1


@pytest.mark.parametrize(("other", "cause"), [(None, "No such file"), ((3, 5), "see the same files")])
def test_ranks_that_see_different_files_end_with_one_message(run, mpirun, other, cause):
    for folder, shape in (("rank0", (3_000_000, 2)), ("rank1", other)):
        os.mkdir(folder)
        if shape:
            np.lib.format.open_memmap(f"{folder}/in.npy", "w+", np.float32, shape)
    done = on_two_ranks(mpirun, "cd rank$R; hotloop sum in.npy --axis 0 --quiet", status=2)
    assert done.stderr.count(cause) == 1


def on_two_ranks(mpirun, script, status=0):
    """Runs a shell script in which $R is the rank, beside two files of one size that sum to 4 and 8."""
    for rank in range(2):
        os.makedirs(f"in{rank}", exist_ok=True)
        np.save(f"in{rank}/part.npy", np.full(4, rank + 1))
    script = f"R=$OMPI_COMM_WORLD_RANK; {script.replace('hotloop', str(PROGRAM))}"
    done = subprocess.run(
        [*map(str, mpirun(2)), "sh", "-c", script], capture_output=True, text=True, check=False
    )
    assert done.returncode == status, done.stderr
    return done


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("hotloop sum in$R/part.npy", "rank 1 was given 'in1/part.npy' where rank 0 has 'in0/part.npy'"),
        ("hotloop map 'x * k' x=in0/part.npy k=$R", "rank 1 was given 'k=1' where rank 0 has 'k=0'"),
        ("hotloop sum in0/part.npy $([ $R = 0 ] || echo --op max)", "'--op=max' where rank 0 has nothing"),
        ("cd in$R; hotloop sum part.npy", "part.npy differs from rank to rank"),
        ("cd in$R; hotloop map 'x + 1' x=part.npy", "part.npy differs from rank to rank"),
        ("hotloop sum /dev/stdin < in$R/part.npy", "/dev/stdin differs from rank to rank"),
    ],
)
def test_ranks_refuse_to_mix_their_inputs(run, mpirun, script, cause):
    done = on_two_ranks(mpirun, script, status=2)
    assert (done.stdout, done.stderr.count(cause), done.stderr.count("pass --alone")) == ("", 1, 1)


def test_ranks_may_have_their_own_copies_and_threads(run, mpirun):
    script = "cp -r in0 copy$R; cd copy$R; hotloop sum part.npy --threads $((R + 1))"
    assert on_two_ranks(mpirun, script).stdout == "4\n"


def test_each_process_may_work_alone(run, mpirun):
    assert sorted(on_two_ranks(mpirun, "hotloop sum in$R/part.npy --alone").stdout.split()) == ["4", "8"]
    # Open MPI has no transport of this name, and so could not start.
    script = "export OMPI_MCA_pml=none; hotloop --version; hotloop sum --help; hotloop info --alone"
    printed = on_two_ranks(mpirun, script).stdout
    assert [printed.count(text) for text in ("hotloop 0.", "Examples:", "back end")] == [2, 2, 2]
