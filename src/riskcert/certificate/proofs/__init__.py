"""The rules that a certificate may rest on. A file that names any other is refused."""

from typing import get_args

from riskcert.certificate.proofs.calculation import CalculationProof, TailProof
from riskcert.certificate.proofs.comparison import ComparisonProof
from riskcert.certificate.proofs.gibbs import GibbsProof
from riskcert.certificate.proofs.metrics import F1Proof
from riskcert.certificate.proofs.posterior import DrawnProof, PosteriorProof
from riskcert.certificate.proofs.race import RaceProof
from riskcert.certificate.proofs.ranks import RankProof
from riskcert.certificate.proofs.recursive import RecursiveProof
from riskcert.certificate.proofs.selection import SelectionProof
from riskcert.certificate.proofs.thresholds import ThresholdProof
from riskcert.certificate.proofs.transfer import TransferProof
from riskcert.certificate.proofs.votes import MeanWeightsProof, OutOfBagProof
from riskcert.certificate.proofs.worst import ProtocolProof, WorstSliceProof

AnyProof = (
    SelectionProof
    | PosteriorProof
    | DrawnProof
    | GibbsProof
    | RecursiveProof
    | OutOfBagProof
    | MeanWeightsProof
    | ComparisonProof
    | WorstSliceProof
    | ProtocolProof
    | CalculationProof
    | TailProof
    | F1Proof
    | TransferProof
    | RankProof
    | ThresholdProof
    | RaceProof
)

KNOWN_RULES = frozenset(proof.__struct_config__.tag for proof in get_args(AnyProof))
KNOWN_BOUNDS = frozenset(name for proof in get_args(AnyProof) for name in proof.bounds)
