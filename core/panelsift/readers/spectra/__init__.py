"""Raw MALDI and SELDI spectra to a table of peaks."""
