from riskcert.certificate.records import Proof


class ComparisonProof(Proof, frozen=True, kw_only=True, tag="comparison"):
    pass
