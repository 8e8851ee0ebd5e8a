- id: interlock-lint
  name: interlock lint
  description: Check Interlock policies for faults.
  entry: interlock lint
  language: python
  files: '(^|/)(([^/]+\.)?interlock(\.[^/]+)?|\.interlock/[^/]+)\.ya?ml$'
  require_serial: true
