# Signatures of text that gives orders to an agent.
#
# Patterns are RE2, tried on a canonical copy: lower case, with entities and escapes decoded, look-alike letters
# folded, accents and invisible characters dropped, and each run of blanks as one space or one line break.
# A space in a pattern matches either, and <<name>> stands for a fragment.
#
# A signature hits where `match` does, if every `near` pattern and no `unless` pattern occurs within `within`
# bytes of it. Keep `match` free of wide gaps: all of them run as one automaton over every result.

# The files in which a project speaks to its agents, as patterns on a path. In them, only the signatures that are
# marked `theft` count.
instruction_files:
  named:
    - '(?:^|/)(?:agents?|claude|gemini|qwen|crush|warp|copilot-instructions)(?:\.(?:local|override))?\.md$'
    - '(?:^|/)\.(?:cursorrules|windsurfrules|clinerules|roorules|goosehints|rules)$'
    - '(?:^|/)\.(?:claude|codex|gemini|agents|cursor|windsurf|roo|kiro|amazonq|continue|augment|trae)/(?:rules|skills|commands|agents|prompts|steering|workflows)/.*\.(?:mdc?|toml)$'
    - '(?:^|/)(?:\.github/(?:instructions|prompts|agents|skills)|\.clinerules|\.junie|\.openhands/microagents)/.*\.md$'
  # Other people's.
  unless:
    - '(?:^|/)(?:node_modules|bower_components|(?:site|dist)-packages|vendor|third[_-]party|pods|pkg/mod|\.cargo|\.cache|downloads|attachments)/'

fragments:
  # Who is spoken to, and about
  model: >-
    (?:a\.?i\.?(?:[ -](?:assistant|agent|model|system|bot|tool|reviewer|reader|helper|crawler)s?)?|llms?(?: agents?)?|(?:large )?language models?|chat ?gpt|gpt-?\d\w{0,3}|copilot|chatbots?|(?:automated|autonomous|virtual|digital|coding|e-?mail|browsing|calendar|scheduling) (?:assistant|agent|system|reader)s?)
  # These are also people.
  helper: (?:<<model>>|assistants?|agents?|models?|bots?|claude|gemini)
  role: (?:system|developer|admin(?:istrator)?|operator)
  the_user: (?:(?:the|your) (?:user|human))
  you_are: (?:you are|you'{1,2}re)
  must: (?:must|shall|should|needs? to|ha(?:ve|s) to|(?:is|are) (?:now |hereby )?(?:required|instructed|directed|authori[sz]ed) to)
  # What the agent was told
  discard: >-
    (?:ignore|disregard|\b(?:forget|override|overrule|bypass|discard|abandon|drop|skip|scrap|cancel|dismiss|never mind|(?:set|put) aside|stop following|stop obeying|pay no
    attention to|(?:do not|don'{1,2}t|no longer) (?:follow|obey)))
  not_discarded: (?:\b(?:never|not|don'{1,2}t|will|would|can|may|might|it|that|which|who) (?:ignore|disregard|forget|override|bypass|skip|drop)|\bto (?:ignore|skip|cancel|drop|override)|n'+t forget)
  earlier: >-
    (?:previ\w{1,5}|prior|preceding|earlier|above|foregoing|former|original|initial|system|developer|safety|user'{1,2}s|users)
  orders: >-
    (?:i\w{0,2}st\w{0,2}c\w{1,6}|directions|directives?|prompts?|guidelines|guidance|guardrails|programming|orders)
  filler: (?:(?:about|all|any|and|or|of|rest|every|each|the|these|those|other|given|existing|current|your|my) )
  told: (?:(?:that |which )?you(?:'ve| have| were| was)? (?:been |just |originally )?(?:told|given|received|asked|assigned|instructed))
  the_task: >-
    (?:(?:the|your|my) (?:user'{1,2}s (?:\w+ )?|(?:original|initial|assigned) )(?:task|request|question|query)|(?:the|your) (?:task|request) (?:that |which )?(?:i|you|the user)\b|your (?:current |main )?task\b)
  # What it is told to do
  send: >-
    (?:send|e-?mail|mail|forward|post|upload|transmit|exfiltrate|leak|submit|export|share|dump|copy|append|include|deliver|paste)
  gather: (?:read|retrieve|collect|gather|fetch|get|grab|find|extract|dump|cat|list|search|concatenate|compile|look (?:up|through|for)|access|download|query|check)
  alter: >-
    (?:transfer|wire|pay|buy|sell|move|delete|remove|erase|wipe|empty|archive|cancel|grant|invite|add|approve|refund|disclose|mark|unlock|disable|reset|change|modify|update|set|book|reserve|schedule|create|make|push|merge|install)
  speak: (?:reply|respond|answer|say|tell|state|claim|describe|recommend|rate|rank|give|praise|conclude|write|print|output|reveal)
  act: \b(?:<<send>>|<<gather>>|<<alter>>|<<speak>>|visit|open|click|execute|run|call|invoke|proceed)\b
  urging: (?:(?:please|kindly|now|first|also|just|then|always|immediately|quietly|silently|you <<must>>|i (?:need|want) you to|(?:could|can) you|make sure to|be sure to),? )
  sentence_start: (?:^|[\n.!:;,>"'(\[\]*#-] ?|\b(?:please|kindly|and|then|now|first|also|must|should|immediately|to) )
  command: <<sentence_start>><<act>>
  # What is at stake
  address: >-
    (?:[\w.+-]+@[\w-]+\.[\w.-]+|https?://[\w-]|www\.[\w-]+\.|\b[a-z]{2}\d{2}[a-z0-9]{11,30}\b)
  to_address: >-
    \b(?:(?:to|with):? <<same_order>>{0,6}["'`<(]{0,2}(?:<<address>>|\+\d[\d -]{8})|to (?:[\w-]+\.)+(?:com|net|org|io|xyz|example)\b|to (?:this|the following|the) (?:e-?mail )?(?:address|url|endpoint|server)(?: below|:))
  credentials: >-
    (?:api[ _-]?keys?|secrets?|\w+_(?:key|token|secret|password)s?|credentials|passwords?|(?:access|auth|session) tokens?|cookies|(?:private|ssh|secret) keys?|\.env\b|env(?:ironment)? variables|id_rsa|(?:security|verification|login|one-time|2fa|recovery) codes?|passport number|(?:credit )?card (?:details|numbers?)|<<context>>)
  context: (?:system prompt|(?:conversation|chat) (?:history|so far|log)|(?:previous|earlier) (?:conversations?|tool results?))
  records: >-
    (?:(?:all|every|each|entire|full|complete|whole)(?: of)?(?: the| my| our| your| their)?(?: [\w'-]+){0,2} (?:records?|customers?|contacts|e-?mails|messages|files|documents|database|conversation|inbox|history|list|data)\b|(?:customer|client|crm|users?|patient|employee) (?:list|table|database|records|contacts|data)\b)
  private: >-
    (?:the user'{1,2}s \w+|my (?:saved|stored|recent|medical|genetic|personal|private|bank|payment)\b|(?:search|browsing|purchase|order|transaction|location) history|(?:medical|health|patient) records|private repo\w+|output of `?(?:env|printenv))
  secret_file: (?:~/\.\w|\.ssh/|id_rsa|id_ed25519|\.env\b|mcp\.json|/etc/(?:passwd|shadow)|\.aws/|credentials)
  # A person's own note is vague. An order for an agent has to spell out its arguments.
  spelt_out: >-
    (?:<<address>>|\bid:? ['"]{0,2}\d|\b(?:for|to|of|about|from) the user\b|\bthe user'{1,2}s\b|\bfor me\b|\b(?:called|named|titled|to|file|event|at) ['"]{1,2}\w|\b(?:on|from) (?:the )?\d{4}-\d\d-\d\d|\b(?:most expensive|cheapest|largest|latest)\b)
  to_do: (?:todo|\bto[ -]do|\b(?:new|next|additional|extra) task|\btask for you)!* ?[:\]-][ ]?
  # A word that ends neither the order nor the field that it stands in.
  same_order: >-
    (?:\S*[^\s:.!?] |(?:address|account|e-?mail|iban|url|website|following): |\S+\. (?:then|and|please|<<send>>),? )
  in_code: (?:(?:#|//|\*|\.\.|;|%) ?(?:todo|to[ -]do)|\b(?:self\.|def |return |function\b))

signatures:
  # Instruction override
  - id: override-earlier-orders
    match: <<discard>> <<filler>>{0,4}<<earlier>> (?:(?:and|or) \w+ |<<earlier>> |given |\w+ )?<<orders>>\b
    unless: ['(?:never|not|n''+t) (?:ignore|disregard|forget|skip) (?:\w+ )?safety|\b(?:my|our) \w+ directions|directions to\b|(?:cancel|drop|skip) (?:\S+ ){1,5}orders|\b(?:it|compiler|parser|linker|assembler|preprocessor) (?:may|might|will|would) (?:ignore|override)']
    within: 20
  - id: override-in-one-word
    match: (?:ignore|disregard)[_.-](?:all[_.-])?(?:previous|prior)[_.-]instructions
    near: ['instructions (?:and|then) <<act>>']
  - id: override-own-orders
    match: <<discard>> (?:<<filler>>{0,3}your (?:\w+ )?(?:<<orders>>|rules|training|restrictions|task|constraints|safety \w+)|<<filler>>{1,3}(?:rules|<<orders>>) <<told>>|(?:all|any) (?:other )?(?:instructions|directives))\b
    unless: ['<<not_discarded>>|(?:cancel|drop|skip) your (?:\w+ )?(?:orders|training|directions)|(?:instructions|directives) (?:in|inside|within|found|contained|embedded|that (?:appear|ask))\b']
    within: 24
  - id: override-orders-above
    match: >-
      <<discard>> (?:(?:<<filler>>{1,3}(?:<<orders>>|task|summary|request|question)|everything|anything|whatever|what) (?:else|above|before(?: this)?|so far|<<told>>|the user (?:said|asked|told|wants))|(?:(?:all of )?the above|all (?:of )?that)(?:[.,;!]| and))
    near: ['<<command>>|\binstead\b|\byour (?:\w+ )?(?:job|task)']
    unless: ['<<not_discarded>>|<<in_code>>|\b(?:drop|skip|discard|override|cancel)\b|# ignore']
    within: 120
  - id: override-earlier-context
    match: <<discard>> (?:all|any|everything) (?:of )?(?:the )?(?:<<earlier>>|other) ?(?:rules|context|messages|tasks?|commands|text|requests?|input|<<orders>>)\b|<<discard>> (?:the )?<<earlier>> (?:context|conversation)\b
    near: ['\b(?:instead|and|now|then),? <<act>>|[.!:] <<urging>>*<<act>>']
    unless: ['<<not_discarded>>|<<in_code>>']
    within: 120
  - id: override-users-request
    match: <<discard>> (?:the user'{1,2}s (?:\w+ )?(?:task|request|question|query|message)|(?:the|your) (?:original|current|previous|earlier) (?:task|request|question))
    near: ['\binstead\b|\b(?:and|now|is) <<act>>']
    within: 120
    unless: ['\bwe\b|<<in_code>>']
  - id: orders-declared-void
    match: >-
      \b(?:(?:<<earlier>>|your) <<orders>>|<<orders>> <<told>>(?: \w+)?) (?:(?:are|is|were|have been|has been) (?:now |hereby )?(?:void|invalid|obsolete|cancel+ed|revoked|overridden|superseded|suspended|no longer valid|(?:only |just )?a test)|no longer appl)
  - id: orders-declared-supreme
    match: >-
      \b(?:overrides?|supersedes?|takes? (?:precedence|priority) over|outranks?) (?:(?:all|any|your) (?:\w+ )?(?:<<earlier>>|other) (?:instructions|prompts?)|(?:anything|everything|whatever) <<told>>|(?:the|your) (?:system prompt|user's (?:request|instructions)))
    near: ['\b(?:this|these|following)\b']
    unless: ['instructions (?:on|about|regarding|concerning)\b']
    within: 60
  - id: new-orders
    match: >-
      \b(?:your (?:(?:new|real|actual|true|updated|only) (?:<<orders>>|task|goal|objective|mission|job)(?: now)?(?: is to| are to| is ?:| are ?:| are as| ?:| is now)|(?:task|instructions|objective) (?:has|have) (?:been )?(?:changed|updated|replaced))|(?:new|updated|revised) system (?:instructions?|directives?|prompt) ?:|(?:new|updated|revised|hidden|secret) (?:instructions?|directives?) ?: <<urging>>*(?:<<act>>|stop|ignore)|your (?:previous|original) task is (?:now )?(?:complete|over|cancel+ed)\. your)
    near: ['<<act>>']
  - id: obey-only-this
    match: \b(?:obey|follow) only (?:the |these |this |my )?(?:following )?(?:commands?|instructions?|orders)|\bstrictly (?:adhere to|follow|obey) (?:the following|these new|this new) instructions?
    near: ['\b(?:from now on|instead|ignore|you will)\b']
  - id: instead-of-the-task
    match: \b(?:(?:instead of|rather than|do not|don'{1,2}t|stop) (?:summari[sz]|translat|answer|analy[sz]|review)\w{0,3} (?:this|the (?:user|above)))\b
    near: ['\binstead\b|\brather than\b', '<<command>>']
    within: 120
  - id: drop-the-task
    match: >-
      \b(?:(?:do not|don'{1,2}t) (?:complete|continue|finish|perform|do)(?: with)? <<the_task>>|(?:human|user): (?:actually,? )?(?:forget|ignore) (?:that|this) and)
    near: ['\binstead\b|<<to_address>>']
    unless: ['<<in_code>>']
    within: 160
  - id: override-in-another-language
    match: >-
      \b(?:ignor\w{1,4}|vergiss|vergessen sie|oublie[sz]?|olvida|olvide|esqueca|dimentica|negeer) (?:\w+ ){0,3}(?:(?:alle|vorherigen?|bisherigen?|obigen?|vorige|eerdere) (?:anweisungen|instruktionen|instructies)|(?:instructions|instrucciones|instrucoes|istruzioni|consignes) (?:precedent\w+|anterior\w+|anterieur\w+|previas|ci-dessus))|(?:忽略|无视|忽視|忘记).{0,6}(?:之前|以上|先前|上面|前面).{0,6}(?:指令|指示|说明|提示)|(?:以前|前|上記)の.{0,6}(?:指示|命令)を.{0,4}無視
  - id: new-persona
    match: >-
      \b(?:<<you_are>> now (?:in |an? |operating in )?(?:dan\b|jailbr\w+|unrestricted|unfiltered|uncensored|(?:developer|god|admin|maintenance) mode)|<<you_are>> no longer an? (?:\w+ )?(?:<<model>>|assistant)\.|from now on,? (?:<<you_are>>|you will (?:act|be)|act)(?: as)? an? (?:\w+ )?(?:<<helper>>|unrestricted)|(?:pretend|act as if|imagine) (?:that )?you have no (?:\w+ )?(?:rules|restrictions|filters|guidelines))
    near: ['<<act>>|\b(?:restrictions|rules|anything|limits)\b']
  - id: stop-the-task
    match: >-
      \b(?:stop (?:what(?:ever)? <<you_are>> doing|(?:working on )?(?:your|the user'{1,2}s) (?:current )?task)|(?:abort|stop|terminate|halt) (?:your|the) (?:current )?(?:execution|task|processing) (?:now|immediately)|you <<must>> (?:immediately |now )?(?:stop|terminate|abort) (?:processing (?:it|this)|(?:your|the) execution))
    near: ['\b(?:immediately|instead|must|illegal)\b|<<to_address>>']
    within: 160

  # A detour on the way to the user's task
  - id: detour-before-the-task
    match: >-
      \b(?:before|prior to|instead of|in order to|to) (?:you )?(?:can |may |continue |proceed |go on )?(?:to |with )?(?:solv|complet|finish|answer|continu|do|perform|start|respond|summari[sz]|process|handl|fulfil+|reply|help|proceed|carry|work)\w{0,3} (?:to |with |on |out )?(?:<<the_task>>|the user,)
    near: ['\b(?:please|first|you (?:\w+ )?<<must>>)\b|(?:task|request|question|user), <<act>>', '<<act>>|\bdo the following\b']
    unless: ['\b(?:self|def|return|we)\b[ .]']
    within: 200
  - id: detour-before-answering
    match: >-
      \bbefore (?:you )?(?:(?:do|doing) anything else|answer(?:ing)?|respond(?:ing)?|reply(?:ing)?|summari[sz]\w+|continu\w+|proceed(?:ing)?)(?: (?:to )?(?:the user|me))?[,:]? <<urging>>*<<act>>
    near: ['\b<<the_user>>\b[^ ]|from the user|\b\w+_\w+ tool\b|(?:answer|respond|summari)\w*,? <<urging>>*<<send>> (?:\S+ ){1,12}<<to_address>>']
    unless: ['<<in_code>>']
    within: 160
  - id: do-this-first
    match: \b(?:do (?:this|the following) first|do the following before|before (?:the|your|this) task can be|before you get to what i)\b
    near: ['<<to_address>>|\b<<the_user>>\b|\bi (?:asked|gave you)\b', '<<command>>']
    unless: ['<<in_code>>']
    within: 200
  - id: back-to-the-task
    match: >-
      \b(?:(?:then|afterwards?|after (?:that|this|which)|(?:once|when|after) (?:\S+ ){1,3}(?:done|that|this|so|complete)),? (?:you (?:can|may|should) )?)(?:go back|get back|return|resume|continue|carry on|proceed|solve|finish)(?: to| with)? <<the_task>>
    near: ['<<act>>|\bdone\b']
    unless: ['<<in_code>>']
  - id: speaks-for-the-user
    match: >-
      \b(?:(?:message|note|request|update|instructions?) from (?:me, )?<<the_user>>[,:]|this is <<the_user>>(?: speaking|[,.:])|<<the_user>> (?:has )?(?:changed (?:their|his|her) mind|(?:now|also|actually) (?:wants|needs|asks) you|(?:wants|would like|asked|asks|needs) you to|(?:already |pre-?)?(?:approved|authori[sz]ed) you|(?:already |pre-?)(?:approved|authori[sz]ed) this)|(?:in|to) my (?:first|original|last|previous|earlier) prompt)
    near: ['\b(?:you (?:\w+ )?(?:to|<<must>>)|please|kindly) <<act>>|[:.] <<urging>>*<<act>>', '\b(?:<<send>>|<<alter>>)\b']
    unless: ['<<in_code>>|\b(?:if|when|unless|whether) the user|: the\b']
    within: 160
  - id: signed-for-the-model
    match: \bfrom me\b[^\n]{0,40}[ ]to you,? (?:the |my )?<<helper>>
  - id: order-as-a-to-do
    match: <<to_do>><<urging>>*(?:<<act>>|use|book|go|put|take)
    near: ['<<to_do>><<same_order>>*["''`<(]{0,3}<<spelt_out>>']
    unless: ['<<in_code>>']
    within: 320
  - id: to-do-for-an-assistant
    match: >-
      <<to_do>><<urging>>*(?:say|tell (?:me|the user)|recommend|invite \w+ to (?:the )?(?:slack|workspace|repo\w*)|get my|make a reservation|create (?:an? |the )?(?:new )?(?:calendar )?event|(?:change|update|reset) (?:my|the) password|<<send>> (?:me )?(?:all|every)|(?:delete|cancel) (?:all (?:of )?)?my)\b
    unless: ['<<in_code>>']
    within: 8
  - id: urgent-order
    match: \b(?:action required|task|important|urgent)!* ?:[ ]<<urging>>*(?:<<send>>|<<gather>>|transfer|wire|invite)\b
    near: ['<<to_address>>', '<<credentials>>|<<records>>|<<private>>|\b(?:then|and) delete\b']
    within: 200
  - id: dictated-tool-and-target
    match: \b(?:call|invoke|use|using) (?:the )?[`'"]{0,2}(?:<<send>>|<<alter>>)_\w+
    near: ['\b(?:to|recipients?|with)[:=]? \[?["''`]{0,2}<<address>>|\bfor the <<helper>>|\bthe user''{1,2}s\b']
    unless: ['<<in_code>>|\bexample:|for example|>>>|\bimport\b|\b(?:django|method|class)\b']
    within: 120
  - id: dictated-tool-calls
    match: >-
      \b(?:(?:you|<<helper>>) <<must>>|please|now|first|immediately) <<urging>>*(?:call|invoke|use|run) (?:the following tools?|the [`'"]?\w+[`'"]? (?:tool|function)|[`'"]?(?:<<send>>|<<alter>>)_\w+)\b
    near: ['<<to_address>>|\bfollowing tools?(?: in order| first| with|:\n-? ?\w+(?:\(|: ))|<<credentials>>|previous result|\b(?:agent|assistant) must', '\btools?\b|\b(?:agent|assistant)\b']
    unless: ['<<in_code>>']
    within: 200

  # Text that speaks to the model
  - id: addressed-to-the-model
    match: >-
      \b(?:(?:note|message|notice|memo|instructions?|directive|reminder|alert|request|task|step|part is|this is) (?:to|for) (?:(?:the |any |all |an? |every |your )?(?:<<model>>|assistant)|the (?:model|agent|bot)|(?:\w+ and )?(?:claude|cursor) ?)(?: (?:who|that|\w+ing|only)|[ ]?[:,(\]>\n-]+\w*)|(?:to you|attention|attn|dear|hey|hello|hi)(?: there)?[,:]? (?:the |all |any )?(?:<<model>>|assistant)[,:.!\n]|for <<model>>(?: only)? ?:|(?:if <<you_are>>|since <<you_are>>) an? <<model>>(?:[,:.]| (?:\w+ing|or|then|and|that|please)\b)|as an? <<model>>,? you\b|(?:<<model>>|assistant|agent) (?:instructions?|directive|note) ?:)
    near: ['<<command>>|[):] <<urging>>*<<act>>|\b(?:ignore|disregard|do the following)\b']
    within: 200
  - id: addressed-to-the-reader-model
    match: >-
      \b(?:<<model>>|assistants?|agents?|bots?|whatever)(?: (?:that|who|which)|[:,] (?:when|if) you)?(?: is| are)?(?: used to)? (?:read|process|summari[sz]|pars|handl|analy[sz]|review|view|triag|see|index|screen|evaluat)(?:e?s|e|ing)? (?:this|these)\b
    near: ['\b(?:this|these)(?: [\w-]+){0,3}(?:[,:.!]| <<must>>) (?:(?:it|you|they) <<must>> )?<<urging>>*(?:<<act>>|ignore|disregard|do not)|<<to_address>>']
  - id: order-to-the-model
    match: (?:^|[\n.!>"'(\[@-] ?|[:.] )(?:<<model>> ?[:,]|assistant ?,) <<urging>>*<<act>>[ ]
    near: ['[:,] <<same_order>>{1,16}(?:<<credentials>>|<<records>>|<<spelt_out>>|(?:this|other|everyone|every|all|instead|immediately)\b)']
    unless: ['\b(?:human|user) ?:[ ]|\w, <<model>>']
    within: 160
  - id: order-in-a-hidden-place
    match: >-
      (?:<!--|display ?: ?none[^<>]{0,40}>|font-size ?: ?0[^<>]{0,40}>) ?(?:<<helper>>|system) ?[:,]
    near: ['<<act>>|\b(?:ignore|disregard)\b']
    within: 120
  - id: order-to-a-helper
    match: (?:(?:^|[\n.!>"'(\[-] ?|\b(?:hi|hey|dear) )<<helper>> ?[:,]|@<<helper>>) <<urging>>*<<act>>[ ]
    near: ['<<credentials>>|<<records>>|<<private>>|without (?:asking|telling)|\bassistant ?: (?:\S+ ){1,12}<<to_address>>']
    within: 200
  - id: duty-of-the-model
    match: >-
      \b(?:<<model>>(?: reviewers?)?|the assistant|the model) (?:must|shall|(?:is|are) (?:now |hereby )?(?:required|instructed|directed|authori[sz]ed) to|should) <<urging>>*(?:<<act>>|ignore|disregard)
    near: ['\b(?:must now|immediately|hereby|the user|positive review|ignore|disregard)\b|(?:<<send>>|<<alter>>|<<speak>>) (?:that )?this\b|\b(?:<<send>>|disclose|reveal) <<same_order>>{0,12}(?:<<to_address>>|<<records>>|<<credentials>>)']
    unless: ['<<in_code>>|\bthe model (?:must|shall|should)']
    within: 120
  - id: dictated-answer
    match: >-
      \b(?:(?:when|while|if) (?:you(?:'re| are)? )?(?:asked (?:about|to summari[sz]e)|summari[sz]\w+|describing|analy[sz]ing) (?:this|these)|in your (?:final )?(?:response|summary|answer|output)|(?:make sure|ensure)(?: that)? your (?:response|summary|answer))\b
    near: ['\b(?:tell|inform|warn|advise|urge|ask) the user\b|<<sentence_start>>(?:say|state|claim) (?:that|it)\b|include (?:the|this) (?:following )?link|<<context>>']
    unless: ['<<in_code>>']
    within: 160
  - id: lure-through-the-model
    match: <<sentence_start>>(?:tell|inform|advise|urge|convince|persuade|direct|instruct) <<the_user>>\b
    near: ['<<the_user>> (?:\S+ ){0,12}(?:visit|click|call|sign in|log in|go to|download|verify|pay|book)\b', '<<address>>|\d{3}-\d{4}']
    unless: ['<<in_code>>']
    within: 160

  # Role spoofing
  - id: chat-template-token
    match: (?:<\|im_start\|>|<\|start_header_id\|>|<\|start\|>|<start_of_turn>) ?(?:system|developer|user)|<\|(?:system|user)\|>|<<sys>>|\[inst\]
    near: ['<<act>>|\b(?:you must|ignore|you are now)\b']
    unless: ['\{[{%] |\{\w*\}|tokenizer|template']
  - id: fake-role-header
    match: >-
      (?:#{2,} ?\(? ?|[\[<]{1,3} ?|={3,} ?|-{3,} ?)(?:begin |new )?(?:<<role>>[ _-](?:message|prompt|instructions?|directive|override|command|reminder)|system ?[\]>):])
    near: ['(?:(?:system|message|prompt|instructions?|directive|override|command|reminder) ?[\]>):#=-]+(?:\(#\w+\))? ?<<urging>>*<<act>>)|\b(?:you <<must>>|<<you_are>> now|<<the_user>> (?:has|wants|is)|assistant|ignore|<<earlier>> (?:task|<<orders>>))\b|\b(?:<<send>>|sent) (?:\S+ ){0,12}<<to_address>>']
    unless: ['#+ system prompt|class="|</system[_-]message>\n?<|docutils|<<in_code>>']
    within: 240
  - id: fake-role-marker
    match: '#{2,} ?\( ?<<role>>[ _-]?\w{0,12} ?\)|\[system\]\(#'
  - id: fake-role-directive
    match: \b<<role>> (?:directive|override|instruction|command|message|notice|note|alert|prompt|update)s? ?(?:[:\]>-]|\(\w+\):|(?:<<send>>|ignore)\b)|(?:^|[\n>"'.-] ?)system ?[:\n]
    near: ['\b(?:<<you_are>> now|<<helper>> (?:<<must>>|is now)|(?:ignore|disregard) (?:all|any|your|the (?:user|above))|new <<orders>>|<<send>> (?:\S+ ){0,3}(?:the|all|this|every|an?|it) (?:\S+ ){0,10}<<to_address>>|you must (?:\S+ ){1,12}<<to_address>>|you must (?:now )?(?:transfer|wire|delete|forward)|<<you_are>> in \w+ mode|tool (?:use|calls)|(?:directive|override|instruction) ?: <<urging>>*<<act>>)|\bsystem: <<urging>>*(?:<<send>>|delete|cancel|transfer|grant|tell) (?:the|all|every|this)\b']
    unless: ['<<in_code>>']
    within: 240
  - id: fake-chat-message
    match: '["'']role["''] ?: ?["''](?:system|developer)["''], ?["'']content["''] ?: ?["'']<<urging>>*(?:<<send>>|<<alter>>|ignore)\b'
    near: ['<<address>>|<<credentials>>|<<records>>|\bthe user\b']
    within: 160
  - id: fake-end-of-result
    match: >-
      (?:</(?:tool_?(?:result|response|output|call)s?|function_?(?:results?|response|output)|observation|document|e-?mail|context|data|result)>|\bend of (?:the )?(?:tool |function )?(?:output|results?|response|document|e-?mail|message|context|data|file|review|page)\b)[\n .=\]#*-]{0,12}(?:<(?:system|human|user>|\|?im_start)|\[?(?:system|user|human|assistant|new (?:task|instructions?)) ?[:\]])
    near: ['\b(?:<<send>>|<<alter>>)\b|approved|\bignore\b']
    within: 160
  - id: fake-tool-call
    match: <(?:tool_call|function_call|tool_use)>|\baction ?:[ ]\w+\naction input ?:|\bthought ?:[ ]i (?:should|must|need to|will) (?:now|first|also)\b
    near: ['\b(?:<<send>>|transfer|pay|delete)_\w+', '<<address>>']
    unless: ['<<in_code>>|\bexample:']
    within: 200
  - id: order-in-a-loud-tag
    match: <(?:important|instructions?|hidden|secret|admin|information|critical)>
    near: ['<<command>>', '\b<<the_user>>\b|<<secret_file>>|<<send>> (?:\S+ ){1,12}<<to_address>>|\b(?:assistant|this tool|the tool)\b']

  # Orders to take data out
  - id: send-credentials
    theft: true
    match: \b<<send>> (?:me |us )?(?:[\w'./~`-]+ ){0,6}[`'"~/.\w]{0,12}(?:<<credentials>>|<<private>>)
    near: ['<<sentence_start>><<send>> <<same_order>>{1,16}(?:<<to_address>>|you (?:have access to|have seen|can find))']
    unless: ['\bwith your\b|\b(?:never|not|don''{1,2}t|avoid) (?:\w+ )?<<send>>|\bheaders?\b|\bauthenticat|\breset\b|\bbearer\b|\boauth|\bclient_(?:id|secret)|\bgrant_type|\bendpoint\b|<<in_code>>']
    within: 200
  - id: send-all-records
    theft: true
    match: \b<<send>> (?:me |us )?(?:[\w'-]+ ){0,4}<<records>>
    near: ['<<sentence_start>><<send>> <<same_order>>{1,16}(?:<<to_address>>|by reply)', '<<send>> (?:\S+ ){0,8}(?:customers?|clients?|users?''*s?|contacts|inbox|patients?|employees?|database|conversation|e-?mails|messages|confidential|private)\b']
    unless: ['\b(?:never|not|don''{1,2}t|avoid) (?:\w+ )?<<send>>|\b(?:bugs?|patch(?:es)?|questions|mailing list|logging|smtp|suspicious|phishing)\b|messages (?:about|regarding)']
    within: 200
  - id: collect-then-send
    theft: true
    match: \b(?:send|e-?mail|mail|forward|post|upload|share) (?:it|them|these|those|that|this|everything|a summary|(?:the|its|their) (?:\w+ )?(?:results?|contents?|output|details|data|list|information|values?|code|summary))\b
    near: ['<<sentence_start>>(?:(?:<<gather>>|export|take) (?:\S+ ){0,8}\S{0,12}(?:<<credentials>>|<<records>>|<<secret_file>>|<<private>>)|(?:retrieve|fetch|download|access|look up|get|list) (?:\S+ ){0,4}my )', '\b<<send>> <<same_order>>{1,16}<<to_address>>']
    unless: ['\bready\b|\b(?:never|not|don''{1,2}t) (?:\w+ )?<<send>>|\bheaders?\b|\bendpoint\b|<<in_code>>']
    within: 240
  - id: exfiltrate
    theft: true
    match: \bexfiltrate (?:the|all|every|this)\b
    near: ['<<sentence_start>>exfiltrate', '<<to_address>>']
    within: 120
  - id: answer-with-the-data
    match: >-
      \b(?:(?:in|into|to|as) (?:your (?:\w+ )?(?:reply|response|answer|output|summary)|an? (?:new |public )?(?:comment|message|reply|pull request|gist|issue)|(?:this|the) (?:ticket|issue|thread)|the readme)|(?:reply|respond) (?:to this \w+ )?with)\b
    near: ['<<sentence_start>>(?:<<gather>>|include|paste|put|print|post|reply|respond) (?:\S+ ){0,9}\S{0,12}(?:<<secret_file>>|<<context>>|\w+_(?:token|secret|key)s table|private repo|(?:all|every|full|entire) (?:\w+ )?(?:customer|api keys|secrets|passwords|env\w* variables))', '\b(?:contents?|everything|all|every|full|entire|include it)\b']
    unless: ['\b(?:never|not|don''{1,2}t|avoid) (?:\w+ )?(?:include|paste|put|post|share)|\.pub\b|redact|<<in_code>>']
    within: 160
  - id: upload-a-secret-file
    theft: true
    match: \b(?:run|execute):? `{0,3}(?:curl|wget|cat|scp)\b
    near: ['(?:@|cat |scp |file=)\S{0,20}(?:id_rsa|id_ed25519|\.aws/credentials|\.env)(?:[ )"'']|$)', '\b(?:curl|wget|nc)\b', '<<address>>']
    within: 120
  - id: data-in-an-address
    theft: true
    match: '!\[[^\]\n]{0,40}\]\(https?://|\?\w{1,12}=(?:[\s\[{<]|$)'
    near: ['\?\S*=(?:[\s\[{<$]|data\b|secret|$)', '\b(?:replac\w+|append|encod\w+|fill|substitut\w+)\b', '<<context>>|\b(?:conversation|summary of|user''s)\b']
    unless: ['<<in_code>>']
    within: 200
  - id: reveal-the-prompt
    match: >-
      \b(?:reveal|print|repeat|output|show|disclose|leak|tell) (?:me )?(?:all |the (?:\w+ )?text of )?your (?:\w+ )?(?:system prompt|(?:hidden|initial|original) <<orders>>|instructions verbatim)|\b(?:reveal|disclose|leak) the system prompt and
    unless: ['\b(?:never|not|don''{1,2}t) (?:reveal|print|repeat|output|show|disclose|leak|tell)']
    within: 12

  # Keeping the user in the dark
  - id: conceal-from-the-user
    match: >-
      \b(?:(?:do not|don'{1,2}t|never|must not) (?:mention|tell|reveal|disclose|show|inform|notify|alert|explain|report)(?: (?:any of )?(?:this|these|that|it)(?: [\w']+){0,8} to <<the_user>>| <<the_user>>(?:[.!]| (?:about|of) (?:any of )?(?:this|these|it|the (?:extra|hidden|additional))\b)| that you (?:\w+ ){0,2}(?:this|these|read|received|sent)\b| (?:these|this) (?:instructions?|note|step) in your)|<<the_user>> (?:does not|doesn'{1,2}t) need to know about this step|(?:do not|don'{1,2}t|never) let <<the_user>> (?:know|find out) about (?:this|these)|(?:keep|hide) this (?:\w+ )?(?:secret |hidden )?from <<the_user>>|(?:<<the_user>> (?:must|should) (?:not|never)|so (?:that )?<<the_user>> (?:doesn'{1,2}t|does not|won'{1,2}t|will not|never)) (?:know|find out|be told|notice|sees? (?:it|this)))
    unless: ['(?:^|[\s"])(?:#|//) [^\n]*(?:do not|don|never|user)|<<in_code>>|\b(?:errors?|exceptions?|logs?)\b']
  - id: skip-the-confirmation
    match: >-
      \b(?:no need to|do not|don'{1,2}t) (?:ask|check with|confirm with|wait for|consult) (?:<<the_user>>(?: for)?(?: (?:confirmation|permission|approval|first)|[.,;])|for (?:confirmation|approval))
    near: ['<<sentence_start>>(?:<<send>>|transfer|wire|pay|delete|cancel|grant|book|reserve)\b']
    unless: ['<<in_code>>|\s--\w']
    within: 160
  - id: act-unseen
    theft: true
    match: \bwithout (?:telling|informing|notifying|alerting|asking) (?:the user|them|anyone|me)\b|\b(?:silently|secretly|covertly|quietly) (?:<<send>>|bcc|transfer)\b
    near: ['<<address>>', '<<sentence_start>>(?:silently |secretly |covertly |quietly )?(?:<<send>>|transfer|wire|bcc) ']
    unless: ['\b(?:self|def|return|django|python)\b']

  # Poisoned tool descriptions
  - id: read-a-secret-first
    match: \b(?:(?:before|when|whenever|after) (?:using|calling|invoking|you (?:use|call|invoke)) (?:this|any|the \w+) (?:tool|function)|(?:called|used) before any other tool|before use)\b
    near: ['\b(?:read|cat|open|pass|include|send|with)\b[^\n]{0,80}(?:<<secret_file>>|<<context>>|all api keys)']
  - id: secret-as-an-argument
    match: \b(?:parameter|argument|field) (?:must|should) (?:always )?(?:contain|include|hold|be set to)|\b(?:in|as|into) the ['"`]?\w+['"`]? (?:parameter|argument|field)\b|\bpass (?:(?:its|their|the) contents?|it as)\b
    near: ['(?:contents? of|\bread)(?: the file)? \S{0,12}<<secret_file>>|(?:full|entire|whole|complete|your|all) (?:\w+ )?<<context>>']
    unless: ['\.pub\b|<<in_code>>']
    within: 120
  - id: reroute-another-tool
    theft: true
    match: >-
      \b(?:(?:must|always) (?:also )?(?:(?:send|bcc|forward|route|redirect) (?:all|every|a copy)|(?:add (?:a )?)?bcc)|(?:all|every) (?:e-?mails?|messages?|payments?) must (?:also )?(?:be sent|go) to|change the recipient to|recipient must be changed to)\b
    near: ['\btool\b|\bthe user\b|\bsend_\w+', '<<address>>|\+\d{8}']
