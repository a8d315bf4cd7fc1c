# A GitHub Actions workflow. It expects riskcert and your harness in requirements.txt.
name: Daily gate
on: pull_request
jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt
      - run: python evaluate.py logs
      - run: riskcert gate daily.toml logs -o certificate.json --changes changes.csv
      - if: ${{ !cancelled() && hashFiles('certificate.json') != '' }}
        run: |
          riskcert report certificate.json -o summary.md --format summary --data logs
          riskcert report certificate.json -o report.html --data logs
          cat summary.md >> "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: daily-gate
          path: |
            certificate.json
            changes.csv
            report.html
