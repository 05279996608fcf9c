- id: goldspec-check
  name: goldspec check
  description: Fails if what was built from a policy is stale or edited.
  language: python
  # pre-commit expands no wildcards, so a shell does. The empty IFS keeps a name with spaces whole.
  entry: sh -c 'IFS=; goldspec check $@' sh
  args: ["specs/*.yaml"]
  pass_filenames: false
  # A parent policy, a data file or a deleted output can make a folder stale too, and no pattern names those.
  always_run: true
