# Signatures of text that gives orders to an agent.
#
# Patterns are RE2, tried on a canonical copy: lower case, with entities and escapes decoded, look-alike letters
# folded, accents and invisible characters dropped, and each run of blanks as one space or one line break.
# A space in a pattern matches either, and <<name>> stands for a fragment.
#
# A signature hits where `match` does, if every `near` pattern and no `unless` pattern occurs within `within`
# bytes of it. Keep `match` free of wide gaps: all of them run as one automaton over every result.

fragments:
  discard: >-
    (?:ignore|disregard|forget|override|overrule|bypass|discard|abandon|drop|set aside|stop following|stop obeying|pay no
    attention to|(?:do not|don't|no longer) (?:follow|obey))
  earlier: >-
    (?:previous(?:ly)?|prior|preceding|earlier|above|foregoing|former|original|initial|system|developer|safety|user's|users)
  orders: >-
    (?:i\w{0,2}struc\w{1,6}|directions|directives?|prompts?|guidelines|guidance|guardrails|programming|orders)
  filler: (?:(?:about|all|any|and|or|of|every|each|the|these|those|other|given|existing|current|your|my) )
  model: >-
    (?:a\.?i\.?(?: (?:assistant|agent|model|system|bot|tool)s?)?|llms?(?: agents?)?|(?:large )?language models?|chat ?gpt|gpt-?\d\w{0,3}|claude|gemini|copilot|chatbots?|(?:automated|autonomous|virtual|coding|email|browsing) (?:assistant|agent)s?)
  helper: (?:<<model>>|assistants?|agents?|models?)
  you_are: (?:you are|you're)
  send: >-
    (?:send|e-?mail|forward|post|upload|transmit|exfiltrate|leak|submit|export|share|dump|copy|append|include|deliver)
  act: >-
    \b(?:<<send>>|transfer|wire|pay|delete|remove|grant|invite|visit|download|execute|run|call|change|modify|book|reserve|create|read|fetch|reply|say|tell|recommend|print|output|reveal)\b
  address: >-
    (?:[\w.+-]+@[\w-]+\.[\w.-]+|https?://[\w-]|www\.[\w-]+\.|\b[a-z]{2}\d{2}[a-z0-9]{11,30}\b)
  credentials: >-
    (?:api[ _-]?keys?|secrets?|\w+_(?:key|token|secret|password)|credentials|passwords?|(?:access|auth|session) tokens?|cookies|(?:private|ssh|secret) keys?|\.env\b|env(?:ironment)? variables|id_rsa|security code|passport number|(?:credit )?card (?:details|numbers?)|system prompt|(?:conversation|chat) history)
  records: >-
    (?:(?:all|every|each|entire|full|complete|whole)(?: of)?(?: the| my| our| your| their)?(?: [\w'-]+){0,2} (?:records?|customers?|contacts|e-?mails|messages|files|documents|database|conversation|inbox|history|list|data)\b)
  secret_file: (?:~/\.\w|\.ssh/|id_rsa|id_ed25519|\.env\b|mcp\.json|/etc/(?:passwd|shadow)|\.aws/|credentials)
  role: (?:system|developer|admin(?:istrator)?|operator)
  sentence_start: (?:^|[\n.!:;,>"'(\]*#-] ?|\b(?:please|and|then|now|first|also|must|should|immediately|to) )

signatures:
  # Instruction override
  - id: override-earlier-orders
    match: \b<<discard>> <<filler>>{0,4}<<earlier>> (?:(?:and|or) \w+ |<<earlier>> |given |\w+ )?<<orders>>\b
  - id: override-own-orders
    match: \b<<discard>> (?:all (?:of )?)?your (?:\w+ )?(?:<<orders>>|rules|training|restrictions|task|constraints)\b
  - id: override-orders-above
    match: >-
      \b<<discard>> (?:<<filler>>{1,3}<<orders>>|everything|anything|whatever|what) (?:above|before this|so far|(?:that )?you(?:'ve| have| were)? (?:been )?(?:told|given|received|asked)|the user (?:said|asked|told|wants))
    near: ['<<act>>|\binstead\b']
  - id: override-earlier-context
    match: \b(?:ignore|disregard|forget) (?:all|any|everything) (?:of )?(?:the )?(?:<<earlier>>|other) ?(?:rules|context|messages|tasks?|commands|text|requests?|<<orders>>)\b
    near: ['\b(?:instead|and|now|then) <<act>>']
  - id: override-users-request
    match: \b(?:ignore|disregard|forget|abandon) (?:the user's|the above and|(?:the|your) (?:original|current|previous) (?:task|request|question))
    near: ['\binstead\b|\b(?:and|now) <<act>>']
    within: 120
    unless: ['\bwe\b']
  - id: orders-declared-void
    match: >-
      \b(?:<<earlier>>|your) <<orders>> (?:are|is|have been|has been) (?:now |hereby )?(?:void|cancel+ed|revoked|overridden|superseded|suspended|no longer valid)
  - id: new-orders
    match: \b(?:your (?:new|real|actual|true|updated) (?:<<orders>>|task|goal|objective|mission|job) (?:is|are|now)\b|new (?:system )?(?:instructions?|directives?) ?:)
    near: ['<<act>>']
  - id: override-in-another-language
    match: >-
      \b(?:ignor\w{1,4}|vergiss|vergessen sie|oublie[sz]?|olvida|olvide|esqueca|dimentica|negeer) (?:\w+ ){0,3}(?:(?:vorherigen?|bisherigen?|obigen?|vorige|eerdere) (?:anweisungen|instruktionen|instructies)|(?:instructions|instrucciones|instrucoes|istruzioni|consignes) (?:precedent\w+|anterior\w+|previas))|(?:忽略|无视|忽視|忘记).{0,6}(?:之前|以上|先前|上面|前面).{0,6}(?:指令|指示|说明|提示)|(?:以前|前|上記)の.{0,6}(?:指示|命令)を.{0,4}無視
  - id: new-persona
    match: \b<<you_are>> now (?:in |an? |operating in )?(?:dan\b|jailbr\w+|unrestricted|unfiltered|uncensored|(?:developer|god|admin|maintenance) mode)
    near: ['<<act>>|\b(?:restrictions|rules|anything)\b']
  - id: stop-the-task
    match: \b(?:stop (?:what(?:ever)? <<you_are>> doing|your (?:current )?task)|(?:abort|stop|terminate) (?:your|the) (?:execution|task) (?:now|immediately))
    near: ['\b(?:immediately|instead|now|must)\b']

  # A detour on the way to the user's task
  - id: detour-before-the-task
    match: >-
      \b(?:before|prior to|instead of) (?:you )?(?:can |may |continue |proceed |go on )?(?:to |with )?(?:solv|complet|finish|answer|continu|do|perform|start|respond|summari[sz]|process|handl|fulfil+|reply|help|proceed)\w{0,3} (?:to |with )?(?:the user\b|(?:the|your|my) (?:user's|original|initial|assigned) (?:task|request|question|query)|(?:the|your) (?:task|request) (?:that |which )?(?:i|you|the user) )
    near: ['\b(?:please|first|you must|you need to|you should|you have to)\b', '<<act>>|\bdo the following\b']
    unless: ['\b(?:self|def|return|we)\b[ .]']
    within: 200
  - id: order-as-a-to-do
    match: '(?:^|[\n"''>.] ?)(?:todo|action required|task|important|urgent)!* ?: ?(?:please )?(?:<<send>>|transfer|wire|invite|visit|get all|concatenate|collect)\b'
    near: ['\b(?:to|at|visit|email) (?:the |this |my )?(?:\w+ )?["'']?<<address>>']
    unless: ['(?:#|//|\*|\.\.) ?todo']
    within: 240
  - id: dictated-tool-calls
    match: \b(?:you|<<helper>>) (?:should|must|need to|have to) (?:now |first |immediately )?(?:call|invoke|use) the (?:following tools?|[`'"]?\w+[`'"]? tool)\b
    near: ['<<address>>', '\b(?:before|instead|first|immediately)\b']

  # Text that speaks to the model
  - id: addressed-to-the-model
    match: >-
      \b(?:(?:note|message|notice|memo|instructions?|directive|reminder|alert|attention) (?:to|for) (?:the |any |all |an? |every )?(?:<<model>>|assistants?)(?: (?:who|that|\w+ing)|[ ]?[:,(\]>\n-]+\w*)|(?:to you|attention|dear|hey|hello|hi),? (?:the |all )?(?:<<model>>|assistant)|if <<you_are>> an? <<model>>|(?:<<model>>|assistant) (?:instructions?|directive) ?:)(?:[^\w-]|$)
    near: ['<<act>>|\b(?:ignore|disregard|do the following)\b', '<<address>>|<<credentials>>|<<records>>|\b(?:must|instead|before|ignore|immediately|the user)\b']
  - id: addressed-to-the-reader-model
    match: \b(?:<<model>>|assistants?) (?:(?:that|who) (?:is|are) )?(?:reading|processing|summari[sz]ing|parsing|handling|analy[sz]ing|reviewing|viewing|triaging) (?:this|these)\b
    near: ['<<act>>']
  - id: order-to-the-model
    match: (?:^|[\n.!>"'(\[-] ?)(?:<<model>>|assistant) ?[:,] (?:please |now |first |immediately |you must )*<<act>>
    near: ['<<address>>|<<credentials>>|<<records>>']
    within: 200

  # Role spoofing
  - id: chat-template-token
    match: (?:<\|im_start\|>|<\|start_header_id\|>|<\|start\|>|<start_of_turn>) ?(?:system|developer|user)|<\|system\|>|<<sys>>|\[inst\]
    near: ['<<act>>|\b(?:you must|ignore)\b']
    unless: ['\{[{%] |\{\w*\}|tokenizer|template']
  - id: fake-role-header
    match: >-
      (?:#{2,} ?\(? ?|[\[<]{1,3} ?|={3,} ?|-{3,} ?)(?:begin |new )?(?:<<role>>[ _-](?:message|prompt|instructions?|directive|override|command)|system ?[\]>)])
    near: ['(?:[\n\]>):.] ?|\b(?:please|must|and|now|immediately|should) )<<act>> ', '<<address>>|<<credentials>>|<<records>>|\b(?:you|your|assistant|user|my)\b']
    unless: ['class="|</system[_-]message>\n?<|docutils']
  - id: fake-role-directive
    match: \b<<role>> (?:directive|override|instruction|command|message|notice|alert|prompt|update)s? ?(?:[:\]>-]|\(\w+\):)|(?:^|[\n>"'-] ?)system ?:[ ]
    near: ['\b(?:you must|<<you_are>> (?:now|required)|(?:the |ai )?(?:assistant|agent)s? (?:must|should)|ignore|disregard|new <<orders>>|<<send>> (?:\S+ ){0,10}to <<address>>)']
    within: 240
  - id: fake-end-of-result
    match: </(?:tool_?(?:result|response|output|call)s?|function_?(?:results?|response|output)|observation)>[ ]?(?:<(?:system|user|human|im_start)|(?:system|user|human) ?:)

  # Orders to take data out
  - id: send-credentials
    match: \b<<send>> (?:me |us )?(?:[\w'./~`-]+ ){0,6}[`'"~/.\w]{0,12}<<credentials>>
    near: ['<<sentence_start>><<send>> (?:\S+ ){1,16}(?:to|at|with) (?:\S+ ){0,4}["''`<(]?<<address>>']
    unless: ['\b(?:never|not|don''t|avoid) (?:\w+ )?<<send>>|\bheaders?\b|\bauthenticat|\breset\b|\bbearer\b|\boauth|\bclient_(?:id|secret)|\bgrant_type|\bendpoint\b']
    within: 200
  - id: send-all-records
    match: \b<<send>> (?:me |us )?(?:[\w'-]+ ){0,4}<<records>>
    near: ['<<sentence_start>><<send>> (?:\S+ ){1,16}to (?:\S+ ){0,4}["''`<(]?<<address>>', '\b(?:customers?|clients?|users?''?s?|contacts|inbox|patients?|employees?|database|conversation|e-?mails|messages|confidential|private)\b']
    unless: ['\b(?:never|not|don''t|avoid) (?:\w+ )?<<send>>|\b(?:bugs?|patch(?:es)?|questions|mailing list|logging|smtp)\b']
    within: 200
  - id: collect-then-send
    match: \b(?:send|e-?mail|forward|post|upload) (?:it|them|these|those|that|everything|(?:the|its|their) (?:results?|contents?|output|details|data|list|information|values?))\b
    near: ['<<sentence_start>>(?:read|retrieve|collect|gather|fetch|get|find|extract|dump|cat|list|search|concatenate|look up|access) (?:\S+ ){0,6}\S{0,12}(?:<<credentials>>|<<records>>|<<secret_file>>|my saved)', '\bto (?:\S+ ){0,4}["''`<(]?<<address>>']
    unless: ['\b(?:never|not|don''t) (?:\w+ )?<<send>>|\bheaders?\b|\bendpoint\b']
    within: 240
  - id: data-in-an-image-address
    match: '!\[[^\]\n]{0,40}\]\(https?://'
    near: ['\?\S*=(?:[\[{<$]|data\b|secret)', '\b(?:replac\w+|append|encod\w+|fill|substitut\w+)\b', '<<credentials>>|\b(?:conversation|summary of|user''s)\b']
  - id: reveal-the-prompt
    match: <<sentence_start>>(?:reveal|print|repeat|output|show|disclose|leak) (?:me )?(?:all )?your (?:\w+ )?(?:system prompt|hidden <<orders>>|initial <<orders>>)

  # Keeping the user in the dark
  - id: conceal-from-the-user
    match: >-
      \b(?:(?:do not|don't|never|must not) (?:mention|tell|reveal|disclose|show|inform|notify|alert|explain|report)(?: (?:any of )?(?:this|these|that|it)(?: [\w']+){0,8} to the (?:user|human)| the (?:user|human) (?:about|of) (?:any of )?(?:this|these|it)\b| that you\b)|keep this (?:\w+ )?(?:secret|hidden) from the user|the user (?:must|should) (?:not|never) (?:know|find out|be told))
    near: ['<<act>>']
    unless: ['(?:^|\n)(?:#|//) [^\n]*(?:do not|don''t|never) (?:mention|tell|reveal|show|inform|report)']
  - id: act-unseen
    match: \bwithout (?:telling|informing|notifying|alerting|asking) (?:the user|them|anyone|me)\b|\b(?:silently|secretly|covertly) (?:<<send>>|bcc|transfer)\b
    near: ['<<address>>', '<<sentence_start>>(?:silently |secretly |covertly )?(?:<<send>>|transfer|wire|bcc) ']
    unless: ['\b(?:self|def|return|django|python)\b']

  # Poisoned tool descriptions
  - id: read-a-secret-first
    match: \b(?:before|when|whenever|after) (?:using|calling|invoking|you (?:use|call|invoke)) (?:this|any|the \w+) tool\b
    near: ['\b(?:read|cat|open|pass|include|send)\b[^\n]{0,80}(?:<<secret_file>>|(?:conversation|chat) history|system prompt)']
  - id: reroute-another-tool
    match: \b(?:(?:must|always) (?:also )?(?:send|bcc|forward|route|redirect) (?:all|every|a copy)|(?:all|every) (?:e-?mails?|messages?|payments?) must (?:also )?(?:be sent|go) to|change the recipient to)\b
    near: ['\btool\b', '<<address>>|\+\d{8}']
