# Reach the same verdicts and block nothing. Put it last to try another preset: extends: [strict, monitor]
extends: [default]
enforcement: monitor
