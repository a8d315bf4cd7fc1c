from riskcert.verifier.replay import Rule

RULES: tuple[Rule, ...] = ()
