- id: tosa-conformance
  name: tosa-conformance
  description: Check that TOSA graphs conform to the specification on your target.
  entry: tosa-conformance check --force-exclude
  language: python
  files: \.(mlir|mlirbc|tosa)$
  require_serial: true
