# A GitHub Actions workflow. Always start it from the default branch: a cache that another branch
# saves is hidden from the rest. It uploads no logs, since those show the sealed results.
name: Release gate
on:
  workflow_dispatch:
    inputs:
      ref:
        description: The branch, tag or commit to try
        required: true
      first:
        description: These sealed questions were never used before
        type: boolean
      reveal:
        description: Publish the certificate, which closes the history
        type: boolean
concurrency: release-gate # two runs at once would each restore the same history
jobs:
  gate:
    if: github.ref_name == github.event.repository.default_branch
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          ref: ${{ inputs.ref }}
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: actions/cache/restore@v5
        id: history
        with:
          path: history.json
          key: history-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: history-
          fail-on-cache-miss: ${{ !inputs.first }} # a lost history must not start again unseen
      - run: pip install -r requirements.txt
      - run: python evaluate.py logs --sealed
      - if: ${{ !inputs.reveal }}
        run: riskcert gate release.toml logs --history history.json
      - if: ${{ inputs.reveal }}
        run: riskcert gate release.toml logs --history history.json --reveal -o certificate.json
      - if: ${{ always() && hashFiles('history.json') != '' }} # a failed attempt counts too
        uses: actions/cache/save@v5
        with:
          path: history.json
          key: ${{ steps.history.outputs.cache-primary-key }}
      - if: ${{ always() }}
        uses: actions/upload-artifact@v6
        with:
          name: release-gate
          path: |
            history.json
            certificate.json
