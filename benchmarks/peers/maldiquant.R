# MALDIquant's usual workflow on a folder of two-column CSV spectra.
# Usage: Rscript maldiquant.R FOLDER OUTPUT_CSV [none|sqrt]. Prints the seconds it took, without R's start.
suppressMessages(library(MALDIquant))
arguments <- commandArgs(trailingOnly = TRUE)
files <- sort(list.files(arguments[1], full.names = TRUE))
cores <- parallel::detectCores()

started <- proc.time()
spectra <- parallel::mclapply(files, function(file) {
  columns <- scan(file, list(0, 0), sep = ",", skip = 1, quiet = TRUE)
  spectrum <- createMassSpectrum(columns[[1]], columns[[2]])
  if (identical(arguments[3], "sqrt")) spectrum <- transformIntensity(spectrum, method = "sqrt")
  spectrum <- smoothIntensity(spectrum, method = "SavitzkyGolay", halfWindowSize = 10)
  spectrum <- removeBaseline(spectrum, method = "SNIP", iterations = 100)
  calibrateIntensity(spectrum, method = "TIC")
}, mc.cores = cores)
detect <- function(spectra) detectPeaks(spectra, method = "MAD", halfWindowSize = 20, SNR = 2, mc.cores = cores)
warps <- determineWarpingFunctions(detect(spectra), tolerance = 0.002, method = "lowess")
spectra <- warpMassSpectra(spectra, warps)
peaks <- filterPeaks(binPeaks(detect(spectra), tolerance = 0.002), minFrequency = 0.25)
table <- intensityMatrix(peaks, spectra)
spent <- proc.time() - started

rownames(table) <- sub("\\..*", "", basename(files))
write.csv(table, arguments[2])
cat(spent[["elapsed"]], "\n")
