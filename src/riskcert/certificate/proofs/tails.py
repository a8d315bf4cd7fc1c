from riskcert.certificate.records import Proof


class TailProof(Proof, frozen=True, kw_only=True, tag="tails"):
    pass
