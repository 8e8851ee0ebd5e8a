"""How much of a secret had left before a hold, in the encodings that the kernel can see."""

from interlock.matching.result import Hit
from interlock.model.secret import Secret
from interlock.native.windows import Form, encoded_forms

CHANCE_RUN = 4
"""A shorter run that the held bytes do not continue is taken for chance."""
MAX_MEASURED_BYTES = 64 * 1024


def bytes_sent(secret: Secret, hit: Hit) -> int:
    """Of a hit in bytes that have left."""
    distinctive = sum(end - start for start, end in secret.spans)
    count = hit.matched + hit.bytes_left
    return len(secret.value) if count >= distinctive else count


def bytes_ahead(secret: Secret, left: bytes, held: bytes) -> int:
    """How much of the secret is at the end of what has `left`, just ahead of what is `held`."""
    value, most = secret.value[:MAX_MEASURED_BYTES], 0
    for text, bits in (Form(value, 8), *encoded_forms(value)) if left else ():
        run = 0
        while run < len(left) and left[-run - 1 :] in text:
            run += 1
        while 0 < run < CHANCE_RUN and not (held and left[-run:] + held[:CHANCE_RUN] in text):
            run -= 1
        most = max(most, run * bits // 8)
    return most
