# Conventional column names, which decide between columns whose profiles fit the same role.
# Each entry is a regular expression over a name in snake case, without a Hungarian prefix.
names:  # These match the whole name.
  id: (\w+_)?(id|uid|uuid|guid|idx|index)|(q|s|pm|pub)id|item|key|unnamed_0
  rater: (worker|annotator|rater|coder|judge|labell?er)(_id|_name)?
  vote: (\w+_)?(annotator|rater|coder|worker|judge|labell?er|expert|ann)_\w+|(label|vote|annotation|rating|judge?ment|r)_\d+
  gold: (\w+_)?(gold|final|majority|consensus|truth|correct|true)(_(label|class|answer|decision|option|choice|index|idx|key|ans)s?)?|answer_key|ideal|expected(_(answer|output|label))?
  label: (\w+_)?labels?(_[a-z]+)?|class(_(index|id))?|y|cats|target_scores
  counts: \w*(label|votes|cats|target_scores)\w*
  answer: answers?(_(idx|index|letter|text|number)|_?\d)?|ans|assistant|gpt
  output: targets?|output|completion|response|solution|summary|highlights|translation|reference|chosen
  solution: target|solution
  judged: (\w+_)?(answer|response|output|completion|generation|evidence)(_?[ab12])?
  facet: (\w+_)?(category|categories|topics?|tags?|level)
  options: (\w+_)?(choices|options|endings|candidates|alternatives)
  option: ((option|choice|ending|answer|ans|sol|solution|opt|alternative|hyp)_?|op)([a-j]|\d)|[a-j]
  distractor: \w*distractor\w*|\w*(incorrect|wrong)(_?(ans|option|choice|response|ending)\w*|_?\d*)|rejected(_(response|answer))?
  statistic: (\w+_)?(n|num|counts?|sd|std|stdev|stddev|var|variance|se|sem)(_\w+)?|\w+_(up|down)?votes|(up|down)votes
  question: questions?|query|problem
  detail: title|headline|subject|(\w+_)?description|details|summary|topic
  subject: aspect(_\w+)?|target(_word)?|term|entity|word(_?\d)?
words:  # These match any part of the name. `comments` is not an input, since it often has annotators' notes.
  input: texts?|sentences?|sent|s_?[12]|questions?|query|problem|prompt|input|instruction|context|contexts|ctx|passage|paragraph|article|story|document|abstract|body|content|premise|hypothesis|claim|statement|review|comment(?!s)|message|tweet|post|utterance|utt|string|dialogue|tokens|goal|objective|conversation|dialog|obs|user|system|human|response|options|choices|code
  task: sentiment|emotions?|intent|polarity|stance|category|categories|topics?|tags?|class|target|verdict|decision|judge?ment|annotations?|response|votes?|relation|spam|toxic|toxicity|hate|offensive|sarcastic|duplicate|winner|preference
  scale: stars?|rating|score|grade|level|overall|severity|intensity|urgency|priority|similarity|relatedness
  derived: rationales?|explanations?|exp|annot|reason|reasoning|justification|solutions?|equations?|formula|derivation|steps|cot|facts?|support|supporting|evidence|decomposition|answers?|correct|labels?|gold|annotated|annotations?|annotators?|notes?|rejected|distractors?|analysis|thoughts?|thinking
  prediction: preds?|predicted|predictions?|suggestions?|model|confidence|conf|agreement|probability|prob
  metadata: ids?|idx|index|no|num|split|fold|source|src|date|time|timestamp|created|year|month|season|episode|url|link|file|filename|path|status|count|length|version|lang|language|locale|genre|domain|dataset|author|user|username|handle|speaker|name|gender|age|country|location|start|end|role|from|system|hash|difficulty|subset
header_cell: string|str|text|discrete|continuous|categorical|nominal|numeric|number|int(eger)?|float|double|bool(ean)?|time|date(time)?|[cdst]|((class|meta|ignore|weight|[im]|\w+=\w+) ?)+
missing_markers: ["-", "--", "?", na, n/a, "#n/a", nan, "null", <na>]
ordinal_scales:
  - [extremely negative, very negative, strongly negative, negative, somewhat negative, slightly negative, neutral,
     slightly positive, somewhat positive, positive, strongly positive, very positive, extremely positive]
  - [strongly disagree, disagree, somewhat disagree, neutral, neither agree nor disagree, somewhat agree, agree, strongly agree]
  - [very dissatisfied, dissatisfied, neutral, satisfied, very satisfied]
  - [terrible, very bad, very poor, bad, poor, fair, average, okay, good, very good, great, excellent]
  - [none, very low, low, medium, moderate, high, very high, critical]
  - [never, rarely, sometimes, often, always]
