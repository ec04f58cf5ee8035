import numpy as np
import pytest

from panelsift.readers.ingest import Upload, read_upload
from panelsift.readers.options import UploadOptions
from panelsift_store import tables
from panelsift_store.datasets import delete_dataset, get_dataset, load_dataset
from panelsift_store.errors import ConflictError, QueueFullError
from panelsift_store.uploads import submit_upload
from panelsift_worker.spool import private_folder

TABLE = "sample,P1,P2\ns1,1.5,2\ns2,3,\ns3,4,5\n"


def upload(folder, table=TABLE):
    (folder / "file").write_text(table)
    (folder / "sheet").write_text("sample,group\ns3,ill\ns1,well\ns2,ill\n")
    return Upload(folder / "file", "study.csv", folder / "sheet", "sheet.csv", UploadOptions(name="big"))


def test_a_worker_reads_what_the_library_reads_and_then_forgets_the_file(lab, tmp_path):
    files = upload(tmp_path)
    expected = read_upload(files)
    dataset_id = submit_upload(lab.store, "a", files, name="big")
    files.path.unlink()
    with pytest.raises(ConflictError, match="still being read"):
        load_dataset(lab.store, "a", dataset_id)
    lab.work()

    dataset = load_dataset(lab.store, "a", dataset_id)
    assert np.array_equal(dataset.values, [[1.5, 2], [3, np.nan], [4, 5]], equal_nan=True)
    assert dataset.annotations["group"] == ["well", "ill", "ill"]
    row = get_dataset(lab.store, "a", dataset_id)
    assert (row.status, row.name, row.summary["sha256"]) == ("ready", "big", expected.sha256)
    assert lab.count_blobs() == 3
    assert not list(lab.folder.iterdir())


def test_a_bad_file_fails_with_the_readers_message(lab, tmp_path):
    dataset_id = submit_upload(lab.store, "a", upload(tmp_path, TABLE + "s1,7,8\n"))
    lab.work()
    row = get_dataset(lab.store, "a", dataset_id)
    assert row.status == "failed"
    assert "'s1'" in row.error
    lab.spool.remove_finished()
    assert lab.count_blobs() == 2
    assert not list(lab.folder.iterdir())


@pytest.mark.parametrize("refusal", [QueueFullError, KeyError])
def test_a_refused_upload_gives_its_space_back_at_once(lab, tmp_path, refusal):
    files = upload(tmp_path, "x" * 5 * 2**20)
    if refusal is QueueFullError:
        lab.store.settings.max_queued_jobs = 1
    lab.submit()
    before = lab.count_blobs()
    with pytest.raises(refusal):
        submit_upload(lab.store, "a", files, callback=lambda *_: {}["in the last transaction"])
    assert lab.count_blobs() == before


def test_the_file_is_fetched_once_and_goes_when_the_dataset_is_deleted(lab, tmp_path):
    dataset_id = submit_upload(lab.store, "a", upload(tmp_path))
    [job] = lab.rows(tables.jobs)
    copy = lab.spool.fetch(job.id, job.file_blob_id)
    lab.spool.remove_finished()
    assert copy.read_text() == TABLE

    delete_dataset(lab.store, "a", dataset_id)
    assert lab.count_blobs() == 2
    assert lab.spool.fetch(job.id, job.file_blob_id) == copy
    lab.spool.remove_finished()
    assert not copy.exists()


def test_a_new_worker_removes_a_killed_workers_files_but_not_a_live_ones(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    left_behind = tmp_path / "panelsift-worker-killed"
    (left_behind / "job").mkdir(parents=True)
    with private_folder() as live:
        (live / "job").mkdir()
        with private_folder():
            assert (live / "job").exists()
            assert not left_behind.exists()
        assert live.stat().st_mode & 0o777 == 0o700
    assert not list(tmp_path.iterdir())
