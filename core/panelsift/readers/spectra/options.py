"""The settings that turn spectra into peaks."""

from typing import Literal, Self

from pydantic import Field, model_validator

from panelsift.base.schema import Schema


class SpectraOptions(Schema):
    """What is left as null is chosen from the spectra, and the dataset shows the choice. Windows count data points."""

    mass_range: tuple[float, float] | None = Field(
        None, description="In Da. By default 2,000 to 40,000 where the spectra cover that, else their own range"
    )
    transform: Literal["none", "sqrt"] = Field("none", description="Applied to the raw intensities")
    smoothing_half_window: int | None = Field(None, ge=0, le=1000, description="Savitzky-Golay, cubic; 0 for none")
    baseline_half_window: int | None = Field(None, ge=0, le=10_000, description="SNIP iterations; 0 for none")
    normalize: Literal["tic", "none"] = Field("tic", description="`tic` divides by the total ion current")
    peak_half_window: int | None = Field(None, ge=1, le=10_000, description="A peak is the highest point this near")
    snr: float = Field(2.0, gt=0, description="Least height of a peak, in median absolute deviations of its spectrum")
    tolerance: float = Field(0.002, ge=1e-5, le=0.05, description="Relative distance within which masses are one peak")
    max_drift: float = Field(0.01, ge=0, le=0.05, description="Largest relative mass error to correct; 0 for none")
    min_frequency: float = Field(0.1, ge=0, le=1, description="Least share of the spectra in which a peak is detected")

    @model_validator(mode="after")
    def _range_ascends(self) -> Self:
        if self.mass_range and not 0 <= self.mass_range[0] < self.mass_range[1]:
            raise ValueError("mass_range must be [lowest, highest], with 0 <= lowest < highest")
        return self
