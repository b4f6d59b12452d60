# .github/workflows/plan.yml
name: Lineage plan
on: pull_request
permissions:
  contents: read
  pull-requests: write
jobs:
  plan:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: "17"
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install -r requirements.txt # with pyspark, spark-lineage and, for S3, s3fs
      - id: plan
        env:
          SPARK_LINEAGE_STORE: ${{ vars.SPARK_LINEAGE_STORE }}
          AWS_ACCESS_KEY_ID: ${{ secrets.LINEAGE_READER_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.LINEAGE_READER_KEY }}
        run: |
          code=0
          spark-lineage plan -f markdown > "$RUNNER_TEMP/comment.md" || code=$?
          echo "code=$code" >> "$GITHUB_OUTPUT"
      - if: steps.plan.outputs.code != '2'
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: gh pr comment "$NUMBER" --body-file "$RUNNER_TEMP/comment.md" --edit-last --create-if-none
      - env:
          CODE: ${{ steps.plan.outputs.code }}
        run: exit "$CODE"
