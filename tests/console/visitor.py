"""Someone at the console, and a study with markup in every name."""

import json
from contextlib import contextmanager
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from playwright.sync_api import expect

from panelsift.simulation import simulate_study
from tests.service.helpers import Project, as_csv, body

# Only ends a hang.
PATIENCE = 90_000
expect.set_options(timeout=PATIENCE)
# Playwright's own waits look less and less often, which would double the time that these tests take.
_BECOMES_IDLE = """patience => new Promise(answer => {
    const isBusy = () => document.querySelector("[aria-busy], .waiting:not([hidden])");
    const look = () => isBusy() ? setTimeout(look, 10) : answer(true);
    setTimeout(() => answer(false), patience);
    look();
})"""


def marked(name):
    """Were it ever taken for markup, in text or in an attribute, it would make an element that no page has."""
    return f"{name}'\"><kbd>&amp"


DIAGNOSIS, SITE, STAGE, FILE = marked("diagnosis"), marked("site.of"), marked("stage"), "<kbd>plasma&amp.csv"
ILL, WELL = marked("cancer"), marked("healthy")
MARKERS = [marked(f"MARKER{number}") for number in range(1, 6)]
LABEL = {"column": DIAGNOSIS, "positive": ILL}


def rows(seed=0):
    study = simulate_study({"A": 30, "B": 30, "C": 30}, n_features=20, effect=1.5, seed=seed)
    diagnoses, sites = study.annotations.values()
    random = np.random.default_rng(seed)
    table = [["sample", DIAGNOSIS, SITE, STAGE, "age", "months", "status", *map(marked, study.features)]]
    for row, (sample, diagnosis) in enumerate(zip(study.samples, diagnoses, strict=True)):
        stage = "none" if diagnosis == "healthy" else ["early", "late"][row // 2 % 2]
        months = round(1 + random.exponential(15 if diagnosis == "cancer" else 60), 1)
        clinical = [int(random.integers(40, 80)), months, "alive" if row % 5 == 0 else "dead"]
        described = map(marked, [f"{sample}-{seed}", diagnosis, sites[row], stage])
        table.append([*described, *clinical, *study.values[row].tolist()])
    return table


class MarkedProject(Project):
    """A dataset, a finished search and a locked model, each with markup in its name."""

    def __init__(self, stack):
        super().__init__(stack)
        self.dataset_id = self.add_dataset()
        search = {"kind": "panel_search", "label": LABEL, "panel_size": 3, "candidates": {"count": 8}}
        self.experiment_id = self.finish(self.spec(search, name=marked("search")))
        self.model_id = self.post("/v1/models", {"experiment_id": self.experiment_id, "name": marked("model")})["id"]

    @cached_property
    def gene_sets_id(self):
        sets = "\t".join([marked("PLANTED"), "made up", *MARKERS]).encode()
        return body(self.http.post("/v1/gene-sets", files={"file": ("sets.gmt", sets)}), 201)["id"]

    def add_dataset(self, seed=0):
        return body(self.upload(rows(seed), data={"options": json.dumps({"name": marked(f"study{seed}")})}), 201)["id"]

    @property
    def pages(self):
        dataset, experiment = f"/datasets/{self.dataset_id}", f"/experiments/{self.experiment_id}"
        return [
            *(dataset + part for part in ("", "/audit", "/ask")),
            *(experiment + part for part in ("", "/panels", "/files")),
            f"/models/{self.model_id}",
            f"/models/{self.model_id}?dataset_id={self.dataset_id}",
        ]


marked_project = cache(MarkedProject)


class Visitor:
    def __init__(self, browser, url):
        self.faults, self._expected = [], ()
        self.page = browser.new_context(base_url=url).new_page()
        self.page.set_default_timeout(PATIENCE)
        self.page.on("console", self._logged)
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        self.page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else self._fault(dialog))
        self.page.on("request", lambda sent: sent.url.startswith((url, "blob:")) or self._fault(sent))

    def _fault(self, happened):
        self.faults.append(str(happened))

    def _logged(self, message):
        is_expected = any(f"responded with a status of {status} " in message.text for status in self._expected)
        if message.type in ("error", "warning") and not is_expected:
            self._fault(message)

    @contextmanager
    def refused(self, *statuses):
        """Chromium itself logs every answer of 400 and above."""
        self._expected = statuses
        yield
        self.settle()
        self._expected = ()

    def sign_in(self, key):
        self.page.goto("/")
        self.page.get_by_label("Your key").fill(key)
        self.page.keyboard.press("Enter")
        self.page.wait_for_selector(".who")

    def settle(self):
        """Waits for all that is loading, and checks that no name has become markup."""
        self.page.wait_for_load_state()
        assert self.page.evaluate(_BECOMES_IDLE, PATIENCE), self.text
        assert self.page.locator("kbd").count() == 0

    def open(self, address):
        answer = self.page.goto(address)
        self.settle()
        return answer

    def press(self, name, role="button"):
        self.page.get_by_role(role, name=name, exact=True).first.click()

    def follow(self, name, role="link"):
        with self.page.expect_navigation():
            self.press(name, role)
        self.settle()

    def field(self, name):
        return self.page.locator(f"[data-name={json.dumps(name)}]").first

    def unfold(self, name):
        closed = self.field(name).locator("xpath=ancestor-or-self::details[not(@open)]/summary")
        while closed.count():
            closed.first.click()
        return self.field(name)

    def enter(self, values):
        """Fills in a form, by the names of its fields."""
        for name, value in values.items():
            field = self.unfold(name)
            match field.get_attribute("data-control"):
                case "choice":
                    options = field.locator("option").evaluate_all("all => all.map(option => option.value)")
                    field.locator("select").select_option(_encoding_of(value, options))
                case "picks":
                    self._pick(field, value)
                case _:
                    field.locator("input").fill(str(value))
            self.settle()

    def _pick(self, field, values):
        for value in values:
            boxes = field.get_by_role("checkbox")
            offered = [json.loads(text) for text in boxes.evaluate_all("all => all.map(box => box.value)")]
            if value in offered:
                boxes.nth(offered.index(value)).check()
            else:
                field.locator("[data-adds]").fill(value)
                self.page.keyboard.press("Enter")

    def choose_file(self, table, name=FILE, part="file"):
        content = table if isinstance(table, bytes) else as_csv(table)
        self.page.set_input_files(f"[name={part}]", {"name": name, "mimeType": "text/csv", "buffer": content})

    def download(self, name, role="link"):
        with self.page.expect_download() as download:
            self.press(name, role)
        return Path(download.value.path()).read_text(encoding="utf-8")

    @property
    def text(self):
        return self.page.inner_text("main")

    @property
    def shown_id(self):
        return self.page.url.partition("?")[0].split("/")[4]

    @property
    def spec(self):
        return json.loads(self.page.text_content("[data-json]"))

    def start(self):
        """Starts the form's experiment, waits for its report, and gives its id."""
        expect(self.page.locator("[data-cost]")).to_contain_text("About")
        self.press("Start")
        self.page.wait_for_selector("iframe, main > .refusal", state="attached")
        self.settle()
        assert self.page.frame_locator("iframe").locator("h1").count(), self.page.inner_text("#notice")
        return self.shown_id


def _encoding_of(value, options):
    [option] = [option for option in options if option and json.loads(option) == value]
    return option
