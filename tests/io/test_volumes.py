"""Volumes as scanners save them, written by the formats' own libraries."""

import gzip

import nibabel
import nrrd
import numpy as np
import pytest
from anyrank import importer
from harness import assert_close, assert_equal
from vtkmodules import vtkCommonDataModel, vtkIOLegacy, vtkIOXML
from vtkmodules.util.numpy_support import numpy_to_vtk

VOLUME = np.arange(1, 61, dtype="i2").reshape(3, 4, 5)
SPACING = [0.5, 1.5, 4.0]


def save(path, volume=VOLUME):
    if path.suffix in (".nrrd", ".nhdr"):
        nrrd.write(str(path), volume, {"spacings": SPACING}, index_order="C")
    elif ".nii" in path.suffixes:
        image = nibabel.Nifti1Image((volume.T + 1) * 2, np.diag([*SPACING, 1]))
        image.header.set_slope_inter(0.5, -1)
        nibabel.save(image, path)
    elif path.suffix == ".mhd":
        volume.astype(">i2").tofile(path.with_suffix(".raw"))
        path.write_text(
            "ObjectType = Image\nNDims = 3\nDimSize = 5 4 3\nElementSpacing = 0.5 1.5 4\n"
            f"BinaryDataByteOrderMSB = True\nElementType = MET_SHORT\nElementDataFile = {path.stem}.raw\n"
        )
    else:
        image, of_cells = vtkCommonDataModel.vtkImageData(), path.stem == "cells"
        image.SetDimensions([size + of_cells for size in volume.shape[::-1]])
        image.SetSpacing(SPACING)
        (array := numpy_to_vtk(volume.ravel(), deep=True)).SetName("phase")
        (image.GetCellData() if of_cells else image.GetPointData()).SetScalars(array)
        writer = (
            vtkIOXML.vtkXMLImageDataWriter()
            if path.suffix == ".vti"
            else vtkIOLegacy.vtkStructuredPointsWriter()
        )
        writer.SetFileName(str(path)), writer.SetInputData(image), writer.Write()
    return path


def convert(path):
    importer.convert([str(path)], path.with_name("out.h5"), None)


NAMES = [
    "a.nrrd",
    "a.nhdr",
    "a.nii",
    "a.nii.gz",
    "a.mhd",
    "a.vtk",
    "a.vti",
    "cells.vtk",
    "cells.vti",
]


@pytest.mark.parametrize("name", NAMES)
def test_values_and_spacing(cpu, name):
    convert(save(cpu.folder / name))
    assert_equal(cpu.read("out.h5", ranks=2), VOLUME)
    spacing = cpu.run("poisson --effective z --coefficient out.h5").result["spacing"]
    assert_close(spacing, np.divide(SPACING, 12), rtol=1e-12)
    assert "anyrank-import" in cpu.refuse("norm", cpu.folder / name)


@pytest.mark.parametrize("name", ["a.nrrd", "a.nii", "a.nii.gz", "a.mhd", "a.vtk", "a.vti"])
def test_a_truncated_volume(tmp_path, name):
    path = save(tmp_path / name)
    data = path.with_suffix(".raw") if name == "a.mhd" else path
    data.write_bytes(data.read_bytes()[: -100 if name == "a.vti" else -40])
    with pytest.raises(ValueError, match=name):
        convert(path)


@pytest.mark.parametrize(
    ("volume", "header", "message"),
    [
        (VOLUME, {"spacings": SPACING, "units": ["mm", "mm", "um"]}, "different units"),
        (
            VOLUME,
            {"space dimension": 3, "space directions": [[1, 0, 0], [1, 1, 0], [0, 0, 1]]},
            "right angles",
        ),
        (VOLUME[..., :3], {"kinds": ["RGB-color", "domain", "domain"]}, "3 channels"),
        (np.stack([VOLUME] * 2), {}, "series of 2 volumes"),
    ],
)
def test_what_cannot_be_honoured(tmp_path, volume, header, message):
    nrrd.write(str(tmp_path / "a.nrrd"), volume, header, index_order="C")
    with pytest.raises(ValueError, match=message):
        convert(tmp_path / "a.nrrd")


def test_raw_files(anyrank):
    stored = b"head" + VOLUME.tobytes()
    (anyrank.folder / "a.raw").write_bytes(stored)
    (anyrank.folder / "a.raw.gz").write_bytes(gzip.compress(stored))
    for name in "a.raw", "a.raw.gz":
        assert_equal(anyrank.read(f"{name}:i16,shape=3x4x5,offset=4", ranks=2), VOLUME)
        assert "take 120 bytes, but it has 124" in anyrank.refuse(f"norm {name}:i16,shape=3x4x5")
    assert "not both" in anyrank.refuse("norm a.raw:i16,shape=62,cols=2")
