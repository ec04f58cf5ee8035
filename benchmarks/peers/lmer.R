# lme4 with lmerTest on each feature of a CSV with the columns class, subject, batch and then the features.
# Usage: Rscript lmer.R INPUT_CSV OUTPUT_CSV
suppressMessages(library(lmerTest))
arguments <- commandArgs(trailingOnly = TRUE)
study <- read.csv(arguments[1], check.names = FALSE)
paired <- nrow(unique(study[c("class", "subject")])) > length(unique(study$subject))
precise <- lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-10), check.conv.singular = "ignore")

test_feature <- function(name) {
  observed <- na.omit(data.frame(study[c("class", "subject", "batch")], value = study[[name]]))
  if (paired) observed <- aggregate(value ~ class + subject + batch, observed, mean)
  observed[1:3] <- lapply(observed[1:3], factor)
  formula <- if (nlevels(observed$batch) > 1) value ~ batch + class + (1 | subject) else value ~ class + (1 | subject)
  fit <- lmer(formula, observed, control = precise)
  test <- anova(fit, type = 1)["class", ]
  variances <- as.data.frame(VarCorr(fit))$vcov
  data.frame(
    feature = name, f = test$`F value`, df1 = test$NumDF, df2 = test$DenDF, p_value = test$`Pr(>F)`,
    subject_variance = variances[1], residual_variance = variances[2], last_effect = tail(fixef(fit), 1)
  )
}
write.csv(do.call(rbind, lapply(names(study)[-(1:3)], test_feature)), arguments[2], row.names = FALSE)
