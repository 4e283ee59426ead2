"""Pictures, and the volumes that scanners save."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from .source import BATCH_BYTES, Source, need, np, picked


def read_image(source: Source) -> Iterator[Any]:
    with need("PIL.Image", "pillow", "images").open(source.path) as image:
        if getattr(image, "n_frames", 1) > 1 and image.format != "MPO":
            raise ValueError("it is animated; save its frames as the pages of a TIFF")
        if image.format == "PNG" and image.mode[:1] != "I" and source.path.read_bytes()[24] == 16:
            raise ValueError("its colours have 16 bits, of which 8 would be lost; save it as TIFF")
        if image.mode == "P":
            source.tell("note", "it has a palette, and the values are the colours' numbers")
        pixels = picked(
            source, np.asarray(need("PIL.ImageOps", "pillow", "images").exif_transpose(image))
        )
    yield pixels[None] if source.stacked else pixels


def volume(source: Source, voxels: Any, spacing: Sequence[float], directions: Any) -> Iterator[Any]:
    """The voxels keep their stored order, however the volume is turned in space."""
    if voxels.ndim != len(spacing):
        raise ValueError(f"its voxels have {voxels.shape[-1]} channels; save one of them")
    axes = np.reshape(directions, (len(spacing), -1))
    if not np.allclose(axes.T @ axes, np.eye(len(axes)), atol=1e-4):
        raise ValueError("its axes are not at right angles; resample it")
    while voxels.ndim > 2 and len(voxels) == 1:
        voxels, spacing = voxels[0], spacing[:-1]
    if voxels.ndim > 3:
        raise ValueError(f"it is a series of {len(voxels)} volumes; save one of them")
    if source.stacked or source.columns:
        raise ValueError("a volume is imported alone and whole")
    source.voxel_size = [float(step) for step in (*spacing, spacing[0], spacing[0])][:3]
    step = max(BATCH_BYTES // voxels[0].nbytes, 1)
    return (voxels[first : first + step] for first in range(0, len(voxels), step))


def read_scan(source: Source) -> Iterator[Any]:
    """NRRD and MetaImage. ITK ignores NRRD's units."""
    with open(source.path, "rb") as file:
        units = re.search(rb"(?m)^(?:space )?units:(.*)", file.read(1 << 16).partition(b"\n\n")[0])
    if units and len(set(units[1].split())) > 1:
        raise ValueError(f"its axes have different units,{units[1].decode(errors='replace')}")
    itk = need("SimpleITK", "SimpleITK", "scans")
    try:
        image = itk.ReadImage(str(source.path))
    except RuntimeError as error:
        raise ValueError(" ".join(str(error).split("ERROR:")[-1].split())) from None
    yield from volume(
        source, itk.GetArrayViewFromImage(image), image.GetSpacing(), image.GetDirection()
    )


def read_nifti(source: Source) -> Iterator[Any]:
    """ITK would read a truncated file without a word."""
    image = need("nibabel", "nibabel", "scans").load(source.path)
    voxels, directions = np.asanyarray(image.dataobj).T, np.eye(image.ndim)
    if voxels.dtype.names:
        raise ValueError(f"its voxels have {len(voxels.dtype.names)} channels; save one of them")
    if image.ndim >= 3:
        directions[:3, :3] = image.affine[:3, :3] / np.linalg.norm(image.affine[:3, :3], axis=0)
    return volume(source, voxels, image.header.get_zooms(), directions)


def read_vtk(source: Source) -> Iterator[Any]:
    """VTK's readers report a damaged file through events, and return what they have."""
    legacy = source.path.suffix.lower() != ".vti"
    module = need(f"vtkmodules.vtkIO{'Legacy' if legacy else 'XML'}", "vtk", "vtk")
    reader = module.vtkStructuredPointsReader() if legacy else module.vtkXMLImageDataReader()
    core = need("vtkmodules.vtkCommonCore", "vtk", "vtk")
    core.vtkLogger.SetStderrVerbosity(core.vtkLogger.VERBOSITY_OFF)
    core.vtkOutputWindow.SetInstance(messages := core.vtkStringOutputWindow())
    if legacy:
        reader.ReadAllScalarsOn()
    reader.SetFileName(str(source.path))
    reader.Update()
    if complaint := messages.GetOutput().strip():
        raise ValueError(f"VTK cannot read it as an image: {complaint.splitlines()[1]}")
    image = reader.GetOutput()
    found: dict[str, tuple[Any, list[int]]] = {}
    for data, of_cells in (image.GetPointData(), False), (image.GetCellData(), True):
        shape = [max(size - of_cells, 1) for size in reversed(image.GetDimensions())]
        found |= {
            data.GetArrayName(i): (data.GetArray(i), shape) for i in range(data.GetNumberOfArrays())
        }
    array, shape = found[source.choose(list(found), "array")]
    values = need("vtkmodules.util.numpy_support", "vtk", "vtk").vtk_to_numpy(array)
    voxels = values.reshape(*shape, *values.shape[1:])
    spacing = np.abs(image.GetSpacing())
    yield from volume(source, voxels, spacing, image.GetDirectionMatrix().GetData())
