"""What a user can say about an upload."""

from typing import Literal

from pydantic import Field, ValidationInfo, field_validator

from panelsift.base.schema import Schema
from panelsift.readers.spectra.options import SpectraOptions

Format = Literal[
    "auto",
    "table",
    "maxquant",
    "diann",
    "fragpipe",
    "spectronaut",
    "proteome_discoverer",
    "olink",
    "somascan",
    "mztab",
    "msstats",
    "perseus",
    "skyline",
    "spectra",
]
Layout = Literal["auto", "samples_in_rows", "samples_in_columns", "long"]


class UploadOptions(Schema):
    format: Format = "auto"
    layout: Layout = "auto"
    sample_id: str | None = Field(None, description="The column of sample ids")
    feature_id: str | None = Field(None, description="The column of feature names, where features are in rows")
    quantity: str | None = Field(
        None, description="The column of values in a long table, or the kind of quantity in an export: `iBAQ`"
    )
    summary: Literal["median_polish", "median"] = Field(
        "median_polish", description="How peptides become a protein. Models of release 0.1.0 need `median`"
    )
    annotations: list[str] = Field(default_factory=list, description="Columns that describe samples, never features")
    features: list[str] = Field(default_factory=list, description="Columns that are features, whatever their names")
    subject: str | None = Field(None, description="The column that marks replicates of one person")
    subject_pattern: str | None = Field(
        None, max_length=200, description="Takes the subject from the sample id: `{subject}_*`"
    )
    sample_sheet_id: str | None = Field(None, description="The sample sheet's id column")
    sample_sheet_pattern: str | None = Field(
        None, max_length=200, description="Takes the sheet's id out of a sample's longer name: `{id}_Slot*`"
    )
    header_row: int | None = Field(None, ge=1, description="The row of column names, where a file has several tables")
    sheet: str | None = Field(None, description="The worksheet of a workbook, or the file in a zip archive")
    sample_worksheet: str | None = Field(
        None, description="The worksheet that is the sample sheet: in `samples`, or without that in the file itself"
    )
    drop_samples: list[str] = Field(default_factory=list, description="Samples to leave out, such as blanks and pools")
    separator: Literal[",", ";", "\t", "|", " "] | None = Field(None, description="Recognised if left out")
    decimal: Literal["auto", ".", ","] = Field("auto", description="The decimal mark")
    encoding: str | None = Field(None, description="The text encoding, such as `cp1250`; recognised if left out")
    logged: bool | None = Field(None, description="Whether the values are logarithms; most exports say so themselves")
    missing_values: list[str] = Field(default_factory=list, description="More cell texts that mean missing: `<LOD`")
    keep_contaminants: bool = Field(False, description="Keeps proteins that the export marks as contaminants")
    spectra: SpectraOptions = SpectraOptions()
    reference_dataset_id: str | None = Field(None, description="A dataset of spectra whose peaks these align onto")
    name: str | None = Field(None, max_length=200)
    external_id: str | None = Field(None, max_length=200)

    @field_validator("subject_pattern", "sample_sheet_pattern")
    @classmethod
    def _has_its_slot(cls, pattern: str | None, info: ValidationInfo) -> str | None:
        slot = "{subject}" if info.field_name == "subject_pattern" else "{id}"
        if pattern is not None and pattern.count(slot) != 1:
            raise ValueError(f"must contain {slot} once, as in {slot}_*")
        return pattern

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, encoding: str | None) -> str | None:
        try:
            "".encode(encoding or "utf-8")
        except LookupError as error:
            raise ValueError("must be a text encoding such as utf-8, cp1250 or shift_jis") from error
        return encoding
