"""From raw records to votes: writing, applying and analysing labeling functions (LFs)."""

from pgmws.data.schema import ABSTAIN
from pgmws.labeling.analysis import conflict_matrix, filter_unlabeled, lf_summary, overlap_matrix
from pgmws.labeling.apply import AppliedVotes, apply_lfs
from pgmws.labeling.context import Candidate, Document, Span, extract_candidates, tag_documents
from pgmws.labeling.declarative import between_lf, keyword_lf, lookup_lf, regex_lf, threshold_lf
from pgmws.labeling.functions import LabelingFunction, labeling_function
from pgmws.labeling.generators import classifier_lf, crowd_lfs, keyword_lfs, knowledge_base_lfs
from pgmws.labeling.mistakes import lf_mistakes
from pgmws.labeling.nlp import SpacyPreprocessor, nlp_labeling_function, parse_documents
from pgmws.labeling.preprocess import Preprocessor, preprocessor
from pgmws.labeling.records import Record
from pgmws.labeling.slicing import SlicingFunction, apply_sfs, score_slices, slice_rows, slicing_function
from pgmws.labeling.span_lfs import apply_span_lfs, entity_lf, gazetteer_lf, pattern_lf
from pgmws.labeling.tally import LFError
from pgmws.labeling.transform import (
    ApplyAllPolicy,
    ApplyEachPolicy,
    MeanFieldPolicy,
    RandomPolicy,
    TransformationFunction,
    apply_tfs,
    transformation_function,
)

__all__ = [
    "ABSTAIN",
    "AppliedVotes",
    "ApplyAllPolicy",
    "ApplyEachPolicy",
    "Candidate",
    "Document",
    "LFError",
    "LabelingFunction",
    "MeanFieldPolicy",
    "Preprocessor",
    "RandomPolicy",
    "Record",
    "SlicingFunction",
    "SpacyPreprocessor",
    "Span",
    "TransformationFunction",
    "apply_lfs",
    "apply_sfs",
    "apply_span_lfs",
    "apply_tfs",
    "between_lf",
    "classifier_lf",
    "conflict_matrix",
    "crowd_lfs",
    "entity_lf",
    "extract_candidates",
    "filter_unlabeled",
    "gazetteer_lf",
    "keyword_lf",
    "keyword_lfs",
    "knowledge_base_lfs",
    "labeling_function",
    "lf_mistakes",
    "lf_summary",
    "lookup_lf",
    "nlp_labeling_function",
    "overlap_matrix",
    "parse_documents",
    "pattern_lf",
    "preprocessor",
    "regex_lf",
    "score_slices",
    "slice_rows",
    "slicing_function",
    "tag_documents",
    "threshold_lf",
    "transformation_function",
]
