- id: xref-audit
  name: xref audit
  description: Audits the goldens that this commit reaches.
  entry: xref audit --changed-since HEAD
  args: [.]
  # The goldens need their own frameworks, so it uses the xref that is installed beside them.
  language: system
  pass_filenames: false
  always_run: true  # a deleted helper is a change too
