# Copy this to .github/workflows/, and set the repository variable XREF_URL to xref's git URL.
name: xref nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  XREF_URL: ${{ vars.XREF_URL }}

jobs:
  sweep:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install torch --index-url https://download.pytorch.org/whl/cpu
      - run: pip install "xref[torch,tf-cpu,jax] @ git+$XREF_URL"
      - name: Keep the verdicts, the shrunk cases and what JAX has compiled
        uses: actions/cache@v4
        with:
          path: ~/.cache/xref
          key: xref-${{ matrix.shard }}-${{ github.run_id }}
          restore-keys: xref-${{ matrix.shard }}-
      - run: xref sweep --shard ${{ matrix.shard }}/3 --budget 1h --db shard-${{ matrix.shard }}.db
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ matrix.shard }}
          path: shard-${{ matrix.shard }}.db

  report:
    needs: sweep
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install "git+$XREF_URL"
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          merge-multiple: true
      # After the first night: xref accept sweep.db --out accepted.json, and commit that file.
      - name: Merge, and fail on a finding that is new or has spread
        run: |
          baseline=()
          if [ -f accepted.json ]; then baseline=(--baseline accepted.json); fi
          xref merge shard-*.db --db sweep.db "${baseline[@]}" \
            --html report.html --junit junit.xml --markdown "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: report
          path: |
            report.html
            junit.xml
            sweep.db
