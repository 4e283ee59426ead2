#!/usr/bin/env python3
"""Times the work around k-means as whole Python calls on the GPU, and checks it.

Needs CuPy, PyTorch, flashlib and flash-kmeans. The peers compute in f16, and are not exact.
"""

import functools
from typing import Any

import anyrank
import torch
from python_calls import HEADING, milliseconds, print_row


def topics(rows: float, columns: int) -> Any:
    points = anyrank.read(f"gen:topics,n={rows:.0f},d={columns}", precision="f32", backend="gpu")
    return torch.asarray(points, device="cuda")


def fitting(points: Any, k: int, iterations: int = 20, **options: Any) -> Any:
    return functools.partial(
        anyrank.kmeans, points, k=k, init="first", iterations=iterations, **options
    )


def are_nearest(points: Any, centroids: Any, labels: Any) -> bool:
    """Tries the first rows, in doubles."""
    distances = torch.cdist(points[:2000].double(), centroids.double())
    chosen = distances.gather(1, labels[:2000].long().reshape(2000, -1))
    return bool(
        torch.allclose(chosen, distances.topk(chosen.shape[1], largest=False)[0], atol=1e-4)
    )


def report_fit(work: str, fit: Any, other: float) -> None:
    found = fit()
    right = are_nearest(fit.args[0], found.centroids, found.labels)
    print_row(work, milliseconds(fit, 3), other, right)


def time_fit(points: Any, k: int, iterations: int) -> None:
    from flashlib import flash_kmeans

    half = points.half()

    def peer() -> Any:
        return flash_kmeans(half, k, max_iters=iterations, tol=0, init_centroids=half[:k].clone())

    peer()
    work = f"{tuple(points.shape)}, k = {k}, {iterations} iterations, against flashlib"
    report_fit(work, fitting(points, k, iterations), milliseconds(peer, 1))


def time_labelling(points: Any, k: int) -> None:
    model = fitting(points, k, 2)()
    centroids = model.centroids
    half, scaled, terms = points.half(), centroids.half().T, centroids.square().sum(1).half() / -2

    def peer(count: int) -> Any:
        scores = (torch.addmm(terms, part, scaled) for part in half.split(1 << 16))
        return [part.topk(count) if count > 1 else part.argmax(1) for part in scores]

    for count in 1, 8:
        options: dict[str, Any] = {"nearest": count} if count > 1 else {}
        label = functools.partial(anyrank.kmeans, points, model=model, **options)
        right = are_nearest(
            points, centroids, label().nearest_labels if options else label().labels
        )
        other = milliseconds(functools.partial(peer, count), 3)
        print_row(
            f"the {count} nearest of {k}, against PyTorch", milliseconds(label, 5), other, right
        )

    measure = functools.partial(anyrank.kmeans, points[:100_000], model=model, all_distances=True)
    cdist = functools.partial(torch.cdist, points[:100_000], centroids)
    right = torch.allclose(measure().all_distances, cdist(), atol=1e-2)
    print_row(
        "all distances, against cdist", milliseconds(measure, 5), milliseconds(cdist, 5), right
    )


def time_host_array(points: Any, k: int) -> None:
    from_host, from_card = fitting(points.cpu().numpy(), k), fitting(points, k)
    right = from_host().digest == from_card().digest
    times = milliseconds(from_host, 3), milliseconds(from_card, 3)
    print_row("from a numpy array, against the card", *times, right)


def time_unequal_scales() -> None:
    points = torch.randn(3_000_000, 100, device="cuda")
    plain = milliseconds(fitting(points, 1000), 3)
    heavy = points * torch.exp(3 * torch.randn_like(points[:, :1]))
    report_fit("heavy-tailed rows, against normal ones", fitting(heavy, 1000), plain)
    points[:, 7] *= 1000
    report_fit("one dominant column, against normal ones", fitting(points, 1000), plain)


def time_plane() -> None:
    points = torch.randn(20_000_000, 2, device="cuda")
    all_pairs = milliseconds(fitting(points, 10_000, filter="off"), 1)
    report_fit("20M x 2, k = 10,000, against all pairs", fitting(points, 10_000), all_pairs)


def time_quantiser(points: Any, subspaces: int) -> None:
    from flash_kmeans import batch_kmeans_Euclid

    runs = points.reshape(len(points), subspaces, -1).transpose(0, 1).contiguous()

    def peer() -> Any:
        return batch_kmeans_Euclid(runs, 256, max_iters=25, init_centroids=runs[:, :256].clone())

    fit = fitting(points, 256, 25, subspaces=subspaces)
    right = are_nearest(runs[-1], fit().centroids[-1], fit().labels[:, -1])
    times = milliseconds(fit, 3), milliseconds(peer, 3)
    print_row(f"{subspaces} subspaces, against flash-kmeans' batch", *times, right)


def time_size_limit(points: Any, k: int) -> None:
    most = int(1.1 * len(points) / k)
    limited, plain = fitting(points, k, max_size=most), fitting(points, k)
    work = f"a size limit, k = {k}, against none: {limited().inertia / plain().inertia:.4f} of its inertia"
    print_row(
        work, milliseconds(limited, 3), milliseconds(plain, 3), limited().counts.max() <= most
    )


def main() -> None:
    print(HEADING)
    embeddings, short = topics(2e6, 384), topics(4e6, 128)
    time_labelling(embeddings, 4096)
    time_host_array(embeddings, 4096)
    time_size_limit(embeddings, 1024)
    time_unequal_scales()
    time_plane()
    time_quantiser(embeddings[:262_144], 24)
    for k in 256, 4096, 32768:
        time_fit(embeddings, k, 20)
    for iterations in 10, 100:
        time_fit(short, 1024, iterations)


if __name__ == "__main__":
    main()
