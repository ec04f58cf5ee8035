"""What a user can say about an upload."""

from typing import Literal

from pydantic import Field

from panelsift.schema import Schema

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
    annotations: list[str] = Field(default_factory=list, description="Columns that describe samples, never features")
    features: list[str] = Field(default_factory=list, description="Columns that are features, whatever their names")
    subject: str | None = Field(None, description="The column that marks replicates of one person")
    subject_pattern: str | None = Field(
        None, max_length=200, description="Takes the subject from the sample id: `{subject}_*`"
    )
    sample_sheet_id: str | None = Field(None, description="The sample sheet's id column")
    sheet: str | None = Field(None, description="The worksheet of a workbook, or the file in a zip archive")
    decimal: Literal["auto", ".", ","] = Field("auto", description="The decimal mark")
    encoding: str | None = Field(None, description="The text encoding, such as `cp1250`; recognised if left out")
    logged: bool | None = Field(None, description="Whether the values are logarithms; most exports say so themselves")
    missing_values: list[str] = Field(default_factory=list, description="More cell texts that mean missing: `<LOD`")
    keep_contaminants: bool = Field(False, description="Keeps proteins that the export marks as contaminants")
    reference_dataset_id: str | None = Field(None, description="A dataset of spectra whose peaks these align onto")
    name: str | None = Field(None, max_length=200)
    external_id: str | None = Field(None, max_length=200)
