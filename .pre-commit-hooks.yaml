- id: interlock-lint
  name: interlock lint
  description: Check Interlock policies for faults.
  entry: interlock lint --affected
  language: python
  files: '(^|/)(([^/]+\.)?interlock(\.[^/]+)?|\.interlock/[^/]+)\.ya?ml$'
  always_run: true  # a base policy may have any name, or be deleted
  require_serial: true
