# The hook for https://pre-commit.com. docs/groups.md shows how to give it the chips and the list.
- id: metric-bisect-check
  name: metric-bisect check
  description: Checks a list of GPU metrics, or a plan of groups, with no GPU.
  entry: metric-bisect check
  language: system
  pass_filenames: false
