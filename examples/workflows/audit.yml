# Copy this to .github/workflows/, and set the repository variable XREF_URL to xref's git URL.
# Commit a baseline first: xref audit . --json >audit.jsonl; xref accept audit.jsonl --out baseline.json
name: xref audit

# The audit runs the pull request's goldens, so never use pull_request_target here.
on: pull_request

permissions:
  contents: read

env:
  XREF_URL: ${{ vars.XREF_URL }}

jobs:
  audit:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      # Pin the versions that your TTK runs with, and add what else the goldens import.
      - run: pip install torch --index-url https://download.pytorch.org/whl/cpu
      - run: pip install "xref[numpy1] @ git+$XREF_URL"
      - name: Fail on a defect that is new or has spread
        run: |
          xref audit . --changed-since "origin/$GITHUB_BASE_REF" --baseline baseline.json \
            --junit junit.xml --sarif audit.sarif --html audit.html --force
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: audit
          path: |
            audit.html
            audit.sarif
            junit.xml

  # Apart from the goldens, as it has the right to write.
  annotate:
    needs: audit
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    permissions:
      contents: read
      security-events: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: audit
      - uses: github/codeql-action/upload-sarif@v3
        if: ${{ hashFiles('audit.sarif') != '' }}
        with:
          sarif_file: audit.sarif
