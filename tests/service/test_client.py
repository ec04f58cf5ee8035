"""The client, behind a gateway that loses answers."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from panelsift_client import ApiError, Client, JobFailedError, UnreachableError
from tests.service.helpers import Project, as_csv, study_rows


@contextmanager
def gateway(project, troubles):
    """Passes each POST on to the service. Then it hangs up ("drop"), or answers with a status, or tells the truth."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            content = self.rfile.read(int(self.headers["Content-Length"]))
            answer = project.http.post(self.path, content=content, headers=dict(self.headers))
            trouble = troubles.pop(0) if troubles else None
            if trouble != "drop":
                self.send_response(trouble or answer.status_code)
                self.send_header("Content-Type", "text/html" if trouble else answer.headers["content-type"])
                self.send_header("Retry-After", "0")
                self.end_headers()
                self.wfile.write(b"<h1>Sorry</h1>" if trouble else answer.content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        with Client(f"http://127.0.0.1:{server.server_port}", project.key, retries=2) as client:
            yield client
        server.shutdown()


def test_a_lost_answer_is_asked_for_again_and_nothing_is_made_twice(embedded, tmp_path):
    project, table = Project(embedded), tmp_path / "study.csv"
    table.write_bytes(as_csv(study_rows()))
    with gateway(project, ["drop", 503, None, 429, 502]) as client:
        dataset = client.upload(table)
        experiment = client.submit(project.spec() | {"dataset_id": dataset["id"]})
    assert dataset["n_samples"] == 90
    assert {item["id"] for item in project.client.datasets()} == {dataset["id"], project.dataset_id}
    assert [item["id"] for item in project.client.experiments()] == [experiment["id"]]


def test_each_way_to_fail_has_its_error(embedded):
    project = Project(embedded)
    troubles = [503, 503, 503, 503, 503, "drop", None, "unused"]
    with gateway(project, troubles) as client:
        with pytest.raises(ApiError, match="Service Unavailable"):
            client.dry_run({})
        with pytest.raises(UnreachableError):
            client.dry_run({})
        with pytest.raises(ApiError) as refused:
            client.dry_run({})
    assert (refused.value.status, refused.value.detail, troubles) == (422, "kind is required.", ["unused"])

    slow = project.spec(candidates={"count": 20}, classifier={"name": "random_forest"})
    cancelled = project.client.cancel(project.client.submit(slow)["id"])
    with pytest.raises(JobFailedError, match="was cancelled"):
        project.client.wait(cancelled["id"])


def test_an_upload_is_found_again_only_by_the_same_files_and_options(embedded, tmp_path):
    client, table, sheet = Project(embedded).client, tmp_path / "table.csv", tmp_path / "sheet.csv"
    table.write_text("sample,P1,P2\ns1,1.5,2\ns2,3,7\ns3,4,5\n")
    sheet.write_text("sample,group\ns3,ill\ns1,well\ns2,ill\n")
    options = {"format": "auto"}
    made = client.upload(table, sheet, name="first", **options)
    assert list(client.find_upload(table, sheet, options)) == [made]
    assert not [*client.find_upload(table, sheet, {}), *client.find_upload(table, None, options)]
    assert not list(Project(embedded).client.find_upload(table, sheet, options))
    sheet.write_text("sample,group\ns3,well\ns1,well\ns2,ill\n")
    assert not list(client.find_upload(table, sheet, options))
