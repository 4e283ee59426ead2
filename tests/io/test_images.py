"""What a TIFF says of its numbers, and stacks that come as files."""

import h5py
import numpy as np
import pytest
import tifffile
from harness import assert_close, assert_equal
from PIL import Image

on_uneven_ranks = pytest.mark.parametrize("ranks", [1, 3])
STACK = np.arange(2 * 3 * 2 * 5 * 7, dtype="u2").reshape(2, 3, 2, 5, 7)  # TZCYX
SOLID = np.ones((4, 6, 8), "u1")


def save(command, array, name="a.tif", **options):
    tifffile.imwrite(command.folder / name, array, **options)
    return name


def ome(pixels):
    xml = f'<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"><Image>{pixels}</Image></OME>'
    return {"description": xml, "metadata": None, "photometric": "minisblack"}


@on_uneven_ranks
@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True, "metadata": {"axes": "ZYX", "spacing": 3, "unit": "um"}},
        {
            "imagej": True,
            "resolution": (4, 4),
            "metadata": {"axes": "ZYX", "spacing": 750, "unit": "um", "zunit": "nm"},
        },
        {
            "ome": True,
            "photometric": "minisblack",
            "metadata": {"axes": "ZYX", "PhysicalSizeX": 2, "PhysicalSizeY": 2, "PhysicalSizeZ": 6},
        },
    ],
    ids=["ImageJ", "two units", "OME"],
)
def test_the_voxel_size_sets_the_ratios_of_the_spacing(anyrank, options, ranks):
    name = save(anyrank, SOLID, **options)
    anyrank.run("convert", name, output="copy.h5")
    for given in f"--coefficient {name}", "--coefficient copy.h5", f"--rhs 1 --shift {name}":
        out = anyrank.run("poisson --centering cell --left 1", given, ranks=ranks)
        assert_close(out.result["spacing"], np.array([1, 1, 3]) / 12, rtol=1e-12)
    assert anyrank.run("poisson --spacing 2 --coefficient", name).result["spacing"] == [2, 2, 2]


def test_voxels_of_unknown_depth_need_a_spacing(cpu):
    name = save(cpu, SOLID, imagej=True, resolution=(4, 4), metadata={"axes": "ZYX", "unit": "um"})
    assert "--spacing" in cpu.refuse("poisson --coefficient", name)


@on_uneven_ranks
@pytest.mark.parametrize(
    "options", [{"imagej": True}, {"imagej": True, "truncate": True}, {"ome": True}]
)
def test_channels_and_frames_get_axes_of_their_own(anyrank, options, ranks):
    name = save(anyrank, STACK[0], metadata={"axes": "ZCYX"}, **options)
    assert_equal(anyrank.read(name, ranks=ranks), np.moveaxis(STACK[0], 1, -1))
    assert_equal(anyrank.read(name, "--channel 2", ranks=ranks), STACK[0, :, 1])
    assert "--channel" in anyrank.refuse("poisson --coefficient", name, ranks=ranks)
    assert anyrank.run("poisson --channel 2 --coefficient", name)["u"].shape == (3, 5, 7)
    name = save(anyrank, STACK, metadata={"axes": "TZCYX"}, **options)
    assert_equal(anyrank.read(name, ranks=ranks), np.moveaxis(STACK, 2, -1))


def test_the_order_of_an_ome_stack_is_its_own(cpu):
    name = save(
        cpu, STACK[0].swapaxes(0, 1), ome=True, photometric="minisblack", metadata={"axes": "CZYX"}
    )
    assert_equal(cpu.read(name), np.moveaxis(STACK[0], 1, -1))
    planes = "".join(f'<TiffData IFD="{2 - z}" FirstZ="{z}"/>' for z in range(3))
    pixels = f'<Pixels DimensionOrder="XYZCT" SizeZ="3">{planes}</Pixels>'
    assert_equal(cpu.read(save(cpu, STACK[0, :, 0], **ome(pixels))), STACK[0, ::-1, 0])


def test_the_colours_of_a_picture_are_no_axis_of_a_field(cpu):
    picture = np.moveaxis(STACK[0, :, 0], 0, -1).astype("u1")
    for planes in "contig", "separate":
        stored = picture if planes == "contig" else np.moveaxis(picture, -1, 0)
        name = save(cpu, stored, photometric="rgb", planarconfig=planes)
        assert "--channel" in cpu.refuse("poisson --coefficient", name)
        assert_equal(cpu.read(name, "--channel 3"), picture[..., 2])


@on_uneven_ranks
def test_an_ome_image_in_several_files_is_never_read_in_part(cpu, ranks):
    planes = "".join(
        f'<TiffData IFD="0" FirstZ="{z}"><UUID FileName="z{z}.ome.tif">urn:{z}</UUID></TiffData>'
        for z in range(3)
    )
    for z in range(3):
        save(
            cpu,
            STACK[0, z, 0],
            f"z{z}.ome.tif",
            **ome(f'<Pixels DimensionOrder="XYZCT" SizeZ="3">{planes}</Pixels>'),
        )
    assert "several files" in cpu.refuse("convert z0.ome.tif -o a.h5", ranks=ranks)
    assert_equal(cpu.read("z*.ome.tif", ranks=ranks), STACK[0, :, 0])


@on_uneven_ranks
def test_scales_and_offsets_are_applied(anyrank, ranks):
    signed = "ImageJ=1.54f\ncf=0\nc0=-32768.0\nc1=1.0\nvunit=Gray Value\n"
    name = save(anyrank, np.array([[31768, 33768]], "u2"), description=signed, metadata=None)
    assert_equal(anyrank.read(name, ranks=ranks), [[-1000, 1000]])
    name = save(
        anyrank, np.ones((2, 2), "u2"), description=signed.replace("cf=0", "cf=4"), metadata=None
    )
    assert "cf=4" in anyrank.refuse("convert -o a.h5", name, ranks=ranks)
    items = '<Item name="OFFSET" sample="0" role="offset">1</Item><Item name="SCALE" sample="0" role="scale">0.5</Item>'
    tags = [(42112, "s", 0, f"<GDALMetadata>{items}</GDALMetadata>"), (42113, "s", 0, "0")]
    name = save(anyrank, np.array([[10, 20, 0]], "u1"), extratags=tags)
    assert_equal(anyrank.read(name, ranks=ranks), [[6, 11, np.nan]])
    name = save(anyrank, np.full((2, 2, 3), 10, "u1"), extratags=tags)
    assert "--channel" in anyrank.refuse("convert -o a.h5", name, ranks=ranks)
    assert [anyrank.read(name, f"--channel {band}")[0, 0] for band in (1, 2)] == [6, 10]


@on_uneven_ranks
def test_a_stack_of_files_has_no_gap_and_no_shuffle(cpu, ranks):
    for z in 1, 2, 4, 10:
        save(cpu, np.full((2, 2), z, "u1"), f"z{z}.tif")
    assert "between z2.tif and z4.tif" in cpu.refuse("convert z?.tif -o a.h5", ranks=ranks)
    assert "quote the pattern" in cpu.refuse("convert z1.tif z10.tif z2.tif -o a.h5", ranks=ranks)
    (cpu.folder / "list").write_text("z1.tif\nz10.tif\nz4.tif\n")
    assert cpu.read("@list", ranks=ranks)[:, 0, 0].tolist() == [1, 10, 4]
    assert cpu.read("z1.tif z2.tif z4.tif", ranks=ranks)[:, 0, 0].tolist() == [1, 2, 4]


def test_imported_images_have_no_gap_and_no_shuffle(cpu):
    for z in 1, 2, 10:
        Image.fromarray(np.full((2, 2), z, "u1")).save(cpu.folder / f"s{z}.png")
    assert "quote the pattern" in cpu.shell(
        "anyrank-import s1.png s10.png s2.png -o a.h5 2>&1", status=2
    )
    assert "between s2.png and s10.png" in cpu.shell(
        "anyrank-import 's*.png' -o a.h5 2>&1", status=2
    )
    cpu.shell("anyrank-import s1.png s2.png s10.png -o a.h5")
    with h5py.File(cpu.folder / "a.h5") as file:
        assert file["data"][:, 0, 0].tolist() == [1, 2, 10]
