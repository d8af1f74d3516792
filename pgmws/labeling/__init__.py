"""From raw records to votes: writing, applying and analysing labeling functions (LFs)."""

from pgmws.data.schema import ABSTAIN
from pgmws.labeling.analysis import conflict_matrix, filter_unlabeled, lf_summary, overlap_matrix
from pgmws.labeling.apply import AppliedVotes, apply_lfs
from pgmws.labeling.context import Candidate, Document, Span, extract_candidates, tag_documents
from pgmws.labeling.declarative import between_lf, keyword_lf, lookup_lf, regex_lf, threshold_lf
from pgmws.labeling.functions import LabelingFunction, labeling_function
from pgmws.labeling.preprocess import Preprocessor, preprocessor
from pgmws.labeling.records import Record
from pgmws.labeling.tally import LFError

__all__ = [
    "ABSTAIN",
    "AppliedVotes",
    "Candidate",
    "Document",
    "LFError",
    "LabelingFunction",
    "Preprocessor",
    "Record",
    "Span",
    "apply_lfs",
    "between_lf",
    "conflict_matrix",
    "extract_candidates",
    "filter_unlabeled",
    "keyword_lf",
    "labeling_function",
    "lf_summary",
    "lookup_lf",
    "overlap_matrix",
    "preprocessor",
    "regex_lf",
    "tag_documents",
    "threshold_lf",
]
