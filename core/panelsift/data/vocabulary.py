"""The one vocabulary of names: what a column is called, and how runs and proteins are spelled."""

import re
from collections.abc import Sequence
from functools import lru_cache

_SUBJECTS = (
    "subject|subj|patient|donor|individual|participant|person|volunteer|proband|pseudonym|mrn|usubjid|"
    "animal|mouse|rat|bioreplicate"
)
_ID = "(?:id|ids|identifier|name|names|code|no|nr|num|number)"
# Where or when a sample was taken or measured.
BATCH_WORDS = "batch|site|plate|cent(?:er|re)|lab|laboratory|hospital|clinic|cohort|study|plex|instrument|operator"
_RUN_ORDER = r"(?:run|injection|acquisition|measurement)[\W_]*(?:order|sequence|number)"
_BATCH = re.compile(rf"(?<![a-z])(?:{BATCH_WORDS}|mixture|date|{_RUN_ORDER})(?:id|no|s)?(?![a-z])")

# These match `squashed` names. Earlier patterns make better ids.
SAMPLE_ID = re.compile(f"(?:samples?|specimen|spectrum){_ID}?|id")
RUN_ID = re.compile(f"(?:run|(?:raw|data)?file|assay(?=name)|source(?=name)|barcode){_ID}?|names?|commentdatafile")
SUBJECT_ID = re.compile(f"(?:characteristics|unique|study)?(?:(?:{_SUBJECTS})s?{_ID}?|(?:case|pat|pt){_ID}|pid)")
# One specimen is from one person, so these mark replicates too where they repeat.
_SPECIMEN_ID = re.compile(f"(?:characteristics|unique|study)?(?:specimens?{_ID}?|(?:sample|source){_ID})")
DEMOGRAPHIC = re.compile("(?:patient|donor)?(?:age.*|sex|gender|male|female|race|ethnicity|smok.*)")
ACCESSION = re.compile(
    "(?:pg|majority|master)?(?:proteins?(?:groups?|ids?|accessions?)?|accessions?|uniprot(?:ids?|accessions?)?)"
)
GENE = re.compile("(?:pg|entrez|hgnc)?(?:genes?(?:names?|symbols?)?|symbols?)")
FEATURE_ID = re.compile(
    f"(?:feature|analyte|(?:bio)?marker|metabolite|compound|lipid|peptide|peak|probe|variable|target|protein|gene)s?{_ID}?"
    "|assay|mz|mass|seqid|olinkid|idref|probeset(?:id)?"
)
VALUE = re.compile(
    "(?:log2?|log10|normali[sz]ed|lfq|protein|peak)?"
    "(?:values?|intensity|abundance|quantity|expression|concentration|conc|area|npx|rfu|level|signal|measurement)"
)
# Numbers beside the samples' columns, in a table with a row a feature.
ABOUT_FEATURES = re.compile(
    "(?:n|no|num|number|nr)?(?:of)?(?:unique|razor|razorunique|total)?(?:peptides?|psms?|proteins|sequences|aas)"
    "|.*(?:coverage|score|length|[pq]val(?:ue)?|foldchange|molweight)|(?:adj)?[pq](?:adj)?|fdr|(?:log2?)?fc|mw|pi|calcpi"
    "|mean|average|median|sd|stdev|cv|sum|total|mz|mass|rt|retentiontime|charge|index|id|entrez(?:gene)?(?:id)?|taxid"
    "|chr|chromosome|lod|description|row|no|n(?:all|proteotypic)sequences|.*prob(?:ability)?|referenceintensity|refd?int.*"
    "|aveexpr|basemean|logcpm|lfcse|stat|[tf]?statistic|avg|stddev|variance|se|sem"
    "|(?:log2?fc|(?:log2?)?foldchange|(?:adj|neglog10|log10)?[pq]val|padj).*"
)
SUMMARY_ROW = re.compile("(?:grand)?totals?|sum|mean|average|median|std?dev|standarddeviation")
# Rows that describe the assays of a panel, though they lie among the samples.
ASSAY_ROW = re.compile(
    "(?:max|plate)?(?:lod|lql|lloq|uloq)|lowestquantifiablelevel|missingdatafreq|normali[sz]ation|assaywarning|units?"
)
# Under a summary row, these are statistics too. Elsewhere they may be a person's initials.
STATISTIC_ROW = re.compile(
    "avg|sd|std|se|sem|stderr|standarderror|cv|rsd|var|variance|min|minimum|max|maximum|range|iqr|n|count|geomean"
)

_NUMBERED = "class|label|group|grouping|batch|cohort|condition|visit|plate|outcome|diagnosis|timepoint"
_TOPICS = (
    f"{_SUBJECTS}|(?:{_NUMBERED})[0-9]?|sample|specimen|id|idx|index|row|age|sex|gender|male|female|bmi|bodymassindex|"
    "weight|height|race|ethnicity|smoker|smoking|replicate|rep|techrep|biorep|run|injection|order|fraction|site|center|"
    "centre|hospital|study|factor|split|fold|well|position|slide|chip|lot|instrument|operator|date|time|day|week|"
    "month|year|hour|status|stage|grade|dx|disease|case|control|cancer|tumou?r|healthy|response|responder|target|"
    "treatment|treated|dose|arm|genotype|phenotype|type|subtype|category|event|death|dead|survival|followup|relapse|"
    "recurrence|severity|gleason|mmse|barcode|dilution|volume|notes?|comments?|name|code|score|train|test|"
    "packyear|freezethaw|postmorteminterval|dob|datum|birthdate|timestamp|location|totalevents|zipcode|postalcode|postcode"
)
# No name ends in one of these, but proteins do: testin, centerin.
_LINKS = "is|has|of|in|at"
_FILLERS = (
    "yrs?|kg|cm|body|clinical|primary|technical|biological|collection|acquisition|processing|storage|"
    "overall|no|nr|number|ms|lc|size|state|point|plex|tmt|gestational|cycle"
)
_DESCRIBES = re.compile(
    f"(?!nrage)(?:{_LINKS}|{_FILLERS}){{0,2}}(?:{_TOPICS})(?:(?:{_LINKS})?(?:{_TOPICS}|{_FILLERS})s?){{0,3}}"
    # Survival endpoints. OS, DSS and EFS alone also name genes.
    "|(?:pfs|dfs|rfs|(?:os|dss|efs)(?=.))(?:time|event|status|censor(?:ed)?|days|weeks|months|years)?"
    "|years|days|months|nr|number"
)
# Factors D and H are proteins.
_UNIT = re.compile(
    r"(?<!factor)(?<![ _.])[ _.(\[]+(?:in[ _.])?"
    r"(?:y|yrs?|years?|mo|months?|wks?|weeks?|d|days?|h|hrs?|hours?|min|m?g|kg|lbs?|[cm]?m|[mu\u00b5]l|kg.?m.?[2\u00b2])"
    r"[)\].]?$",
    re.IGNORECASE,
)
# An amount in a volume or a mass, any other unit of the laboratory in brackets, or a ratio of two assays.
_AMOUNT = r"(?:[fpnu\u00b5\u03bcmk]?(?:g|mol|eq|kat|I?U)|cells|copies|[x\u00d7]?10[\^e]?[0-9\u00b3\u2076\u2079]+)"
_PER = r"(?:[du\u00b5\u03bcmn]?l|[mk]?g|m?mol|mm3)"
_LABORATORY_UNIT = re.compile(
    rf"(?<![^ _.,(\[]){_AMOUNT}(?: ?/ ?{_PER}(?![a-z0-9])|(?:[ _.]?(?:/|per)[ _.]?|[ _.]){_PER}(?:-1)?[)\].]?$)"
    rf"|[(\[](?:{_AMOUNT}|%|[pnu\u00b5\u03bcm]M|[fm]l|mm/hr?|ml/min.*|/[un\u00b5\u03bc]l|ratio|\u00b0[CF]|cm|kg|years)[)\]]$"
    r"|[ _.](?:%|pct|percent|ratio)$|[ _.(\[](?:mmHg|kPa|bpm)[)\].]?$",
    re.IGNORECASE,
)
# What a spreadsheet makes of the genes SEPT2 and MARCH1, or of SomaScan's 3036-3.
_MONTHS = "jan|feb|mar|m\u00e4r|mrz|apr|may|mai|jun|jul|aug|sep|oct|okt|nov|dec|dez"
DATE = re.compile(
    rf"\d{{4}}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{{2,4}}|\d\d?[-. ]+(?:{_MONTHS})(?:-\d+)?|(?:{_MONTHS})[- ]\d\d",
    re.IGNORECASE,
)
# A design's factor, a row's number or survival if they hold whole numbers; otherwise an analyte, such as nitric oxide.
CODE_OR_ANALYTE = re.compile("(?:factor|set)[0-9]|no|os|dss")
# The stem of `f1` or `P0001`. `V1` and `column 1` are what programs call any column that has no name.
_SERIES = re.compile(r"(?!(?:v|var|col|column|field)[ _.]?\d)(\D+)\d+", re.IGNORECASE)
_DESCRIBES_BY_SHAPE = re.compile(
    r"^[_!^]|^y$|[a-z]I[Dd]$|(?i:^(?:is|has)_|^(?:age|date|time|days|months|years)[ _.](?:at|of|to|in|since|from)[ _.]"
    r"|[ _.](?:id|code|age|date|status|score|order|label|batch|stage|grade|days|months|years)$)"
)

_EXTENSIONS = re.compile(
    r"(?:\.(?:raw|d|wiff2?|dia|htrms|mzml|mzxml|mgf|lcd|baf|tdf|csv|tsv|txt|xml|gz|zip))+[\\/]?$", re.IGNORECASE
)
_UNITS_AND_PUNCTUATION = re.compile(r" (?:\([^()]*\)|\[[^\[\]]*\])$|[\W_]")
_UNIPROT = re.compile(
    r"(?<![^;,|\s_])(?:[OPQ][0-9][A-Z0-9]{3}[0-9]|[A-NR-Z][0-9](?:[A-Z][A-Z0-9]{2}[0-9]){1,2})(?:-[0-9]+)?(?![^;,|\s_])"
)


def squashed(name: str) -> str:
    """Letters and digits alone, without units, so that `Protein IDs` and R's `Protein.IDs` are one name."""
    return (name if name.isalnum() else _UNITS_AND_PUNCTUATION.sub("", name[:200])).lower()


def letters(name: str) -> str:
    """As `squashed`, but with what is in brackets: `PG.QValue (Run-Wise)` is not `PG.Qvalue`."""
    return (name if name.isalnum() else re.sub(r"[\W_]", "", name[:200])).lower()


def is_named(pattern: re.Pattern[str], name: str) -> bool:
    return pattern.fullmatch(squashed(name)) is not None


@lru_cache(maxsize=2**15)
def describes_samples(name: str) -> bool:
    """Only whole names count: `AGER`, `BMI1` and `Sex hormone-binding globulin` are proteins."""
    spellings = {name, _UNIT.sub("", name[:200])}
    return any(is_named(_DESCRIBES, spelling) for spelling in spellings) or _DESCRIBES_BY_SHAPE.search(name) is not None


def has_unit(name: str) -> bool:
    return not name.isalnum() and _LABORATORY_UNIT.search(name[-200:]) is not None


def names_a_subject(name: str) -> bool:
    """Whether samples that share a value of this column are, by its name, from one person."""
    return bool(SUBJECT_ID.fullmatch(letters(name)) or _SPECIMEN_ID.fullmatch(letters(name)))


def names_an_id(name: str) -> bool:
    """Whether a column's name says that it only numbers or identifies people, samples, runs or rows."""
    last_word = re.split(r"[\W_]+|(?<=[a-z])(?=[A-Z])", name.strip())[-1].lower()
    is_numbering = last_word in ("id", "index", "idx", "no", "nr", "row")
    return is_numbering or names_a_subject(name) or is_named(SAMPLE_ID, name) or is_named(RUN_ID, name)


def names_a_batch(name: str) -> bool:
    """Whether a column's name says where or when a sample was taken or measured."""
    words = re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return _BATCH.search(words) is not None and not names_a_subject(name)


def series(name: str) -> str | None:
    return match[1] if (match := _SERIES.fullmatch(name)) else None


def names_features(name: str) -> bool:
    return any(is_named(pattern, name) for pattern in (ACCESSION, GENE, FEATURE_ID))


def run_name(name: str) -> str:
    """A file's name without folder and extensions. An id such as `2021/14` or `1.5` is no file, and stays whole."""
    stem = _EXTENSIONS.sub("", name)
    is_path = stem != name or "\\" in name or name.startswith("/")
    return (re.split(r"[\\/]", stem)[-1] if is_path else name) or name


def run_names(names: Sequence[str]) -> list[str]:
    """Short names, unless that would give two runs the same one."""
    short = [run_name(name) for name in names]
    return short if len(set(short)) == len(set(names)) else list(names)


def accessions(text: str | None) -> str | None:
    """The UniProt accessions in `sp|P02768|ALBU_HUMAN;P02768-2`, joined by semicolons."""
    return ";".join(dict.fromkeys(_UNIPROT.findall(text or ""))) or None


def genes(text: str | None) -> str | None:
    return ";".join(dict.fromkeys(part for part in re.split(r"[;,|\s]+", text or "") if part)) or None
