import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from panelsift_store import blobs, datasets, results, tables
from panelsift_store.blobs import CHUNK_BYTES
from panelsift_store.cache import Cache
from panelsift_store.errors import ConflictError


def keep(store, staged):
    with store.database.write() as connection:
        return staged.keep(connection)


def test_files_come_back_whole_at_every_chunk_boundary(store, tmp_path):
    for size in (0, 1, CHUNK_BYTES, CHUNK_BYTES + 1, 2 * CHUNK_BYTES):
        content = np.random.default_rng(size).bytes(size)
        (tmp_path / "file").write_bytes(content)
        blob_id = keep(store, blobs.stage_file(store.database, tmp_path / "file"))
        assert blobs.open_blob(store.database, blob_id).read() == content


def test_many_blobs_come_back_in_order_whatever_their_size(store):
    sizes = [*range(140), CHUNK_BYTES]  # zeros, so that even the long one starts with a small chunk
    ids = [keep(store, blobs.stage_arrays(store.database, {"values": np.zeros(size)})) for size in sizes]
    assert [len(arrays["values"]) for arrays in blobs.load_each(store.database, ids[::-1])] == sizes[::-1]


def test_a_large_array_is_never_copied_whole(store):
    values = np.tile(np.random.default_rng(0).normal(size=1000), (16_000, 1))
    values[5, 7] = np.nan
    tracemalloc.start()
    try:
        blob_id = keep(store, blobs.stage_arrays(store.database, {"values": values}))
        assert tracemalloc.get_traced_memory()[1] < values.nbytes / 2
        loaded = blobs.load_arrays(store.database, blob_id)
        assert tracemalloc.get_traced_memory()[1] < values.nbytes * 1.2
    finally:
        tracemalloc.stop()
    assert np.array_equal(loaded["values"], values, equal_nan=True)


def test_only_abandoned_blobs_are_swept(lab):
    arrays = {"zeros": np.zeros(10 * CHUNK_BYTES, dtype=np.uint8)}
    kept = keep(lab.store, blobs.stage_arrays(lab.store.database, arrays))
    abandoned = blobs.stage_arrays(lab.store.database, arrays)
    assert lab.count_blobs() == 4

    lab.write(tables.loose_blobs.update().values(expires=0))
    assert lab.count_blobs() == 3
    assert blobs.load_arrays(lab.store.database, kept)["zeros"].size == 10 * CHUNK_BYTES
    with pytest.raises(OSError, match="lost"):
        keep(lab.store, abandoned)


@pytest.mark.parametrize("order", "CF")
def test_a_matrix_is_streamed_in_blocks_however_it_was_stored(lab, order, monkeypatch):
    monkeypatch.setattr(datasets, "_ROW_BLOCK_BYTES", 1000)
    monkeypatch.setattr(datasets, "_COLUMN_BLOCK_BYTES", 4000)
    study = replace(lab.study, values=np.asarray(lab.study.values, order=order))
    blocks = list(
        datasets.stream_values(lab.store, "a", datasets.add_dataset(lab.store, "a", datasets.pack_dataset(study)))
    )
    assert len(blocks) > 2 and np.array_equal(np.concatenate(blocks), study.values, equal_nan=True)


def test_a_long_table_is_read_a_window_at_a_time(lab, monkeypatch):
    monkeypatch.setattr(results, "_PART_BYTES", 100)
    job = lab.submit(shards=40)
    lab.work()
    table = results.open_table(lab.store, "a", job, "splits")
    assert table.part(slice(38, 50)).rows() == [{"repeat": 38}, {"repeat": 39}]
    assert table.part(slice(99, 120)).rows() == []
    assert [len(part) for part in table.parts()] == [12, 12, 12, 4]
    assert np.concatenate([part.columns["repeat"] for part in table.parts()]).tolist() == list(range(40))


def test_a_half_deleted_blob_is_an_error_and_not_a_shorter_one(store, tmp_path):
    (tmp_path / "file").write_bytes(bytes(10 * CHUNK_BYTES))
    blob_id = keep(store, blobs.stage_file(store.database, tmp_path / "file"))
    with store.database.write() as connection:
        blobs.discard(connection, [blob_id])
    assert blobs.delete_loose(store.database)
    with pytest.raises(ConflictError):
        blobs.open_blob(store.database, blob_id).read()


def test_the_cache_drops_the_least_recent_but_keeps_what_a_job_is_using():
    cache, loads = Cache(most_bytes=10 * 2**20), []

    def use(names, megabytes):
        for name in names:
            assert cache.get(name, lambda name=name: (loads.append(name) or name, megabytes * 2**20)) == name

    use("abcadab", 3)
    use("XYXY", 50)
    cache.trim()
    use("Y", 50)
    use("ab", 3)
    assert "".join(loads) == "abcdbXYY"
    cache.make_room(50 * 2**20)
    use("Y", 50)
    assert "".join(loads) == "abcdbXYYY"
