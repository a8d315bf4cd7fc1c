from riskcert.certificate.records import Proof


class VoteProof(Proof, frozen=True, kw_only=True, tag="vote"):
    pass
