from riskcert.certificate.records import Proof


class RecursiveProof(Proof, frozen=True, kw_only=True, tag="recursive"):
    pass
