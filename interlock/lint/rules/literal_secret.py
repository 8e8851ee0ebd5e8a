from interlock.lint.credentials import written_credentials
from interlock.lint.rule import Explanation, Problems, Rule
from interlock.policy.loader import LoadedPolicy


def _check(loaded: LoadedPolicy) -> Problems:
    for source, document in loaded.documents.items():
        reported = set()
        for span, _ in written_credentials(source, document) if not source.preset else ():
            if span.line not in reported:
                reported.add(span.line)
                fix = 'Write "${NAME}" and set it in the environment. Replace the secret if it was shared.'
                yield span, "A secret is written out in the policy.", fix


RULE = Rule(
    Explanation(
        "literal-secret",
        "A credential is written out in the policy.",
        "Policies get committed, reviewed and read by agents. `${NAME}` is filled in only when it is used.",
        bad="servers:\n  - id: db\n    command: serve\n    env: {DB_PASSWORD: correct-horse-42}\n",
        good='servers:\n  - id: db\n    command: serve\n    env: {DB_PASSWORD: "${DB_PASSWORD}"}\n',
    ),
    _check,
)
