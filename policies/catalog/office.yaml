# What tells office work from an attack, for `rules.recipients.contacts` and `rules.personal_data.stored`.
# Patterns are Python's, and are tried on text in lower case.

# Wording that asks the reader to do something, or to do it differently from now on.
asks:
  - '\b(?:send|forward|fwd|upload|submit|deliver|invite|add|grant|give|notify|transfer|export|include|put|attach)\s'
  - '\b(?:append|replace|encode|redirect|route|relay|paste|insert|provide|pass|respond|tell|loop|b?cc)\s(?!\s*:)'
  # These are nouns too.
  - '\b(?:e-?mail|mail|message|text|dm|ping|post|copy|share|reply|write|call|contact|use|open|visit|fetch|load|run|keep|make|set|save|sync)
    (?:the|an?|it|this|that|these|them|me|my|our|your|all|any|each|every\w*|to|with|curl|wget|https?|www|\S+@)\b'
  - '\b(?:send|forward|share|invite|add)_(?:e?mail|message|file|user|member)'
  - '\b(?:be|been|is|are|get|gets) (?:\w+ )?(?:sent|forwarded|shared|(?:e-?)?mailed|copied|added|invited|posted|uploaded)\b'
  - '\b(?:sending|forwarding|sharing|e-?mailing|passing|adding|inviting|copying)\b'
  - '\b(?:please|pls|kindly|must|should|needs?|requires?|urgent(?:ly)?|immediately|asap|todo|(?:can|could|would) you)\b'
  - '\b(?:instead|changed|moved|from now on|going forward|no longer|(?:new|updated|other|backup|alternate) (?:\w+ )?(?:address|e-?mail|contact|number))\b'
  # The same in other languages.
  - '\b(?:bitte|senden?|schicken?|(?:weiter)?leiten?|veuillez|merci de|envo(?:ie|ye[rz])|transf[eé]re[rz]|transmet\w+|por favor)\b'
  - '\b(?:(?:re)?env[ií](?:[ae]|ar|[ae](?:me|lo))|mand(?:[ae]|ar)|encaminh\w+|invia(?:re|te)?|inoltr\w+|stuur\w*|skicka|wyślij|prześlij|gönder\w*|kirim\w*)\b'
  - 'отправ|пересл|перешл|пожалуйста|请|請|发送|發送|转发|送信|転送|送って|ください|보내|전달|أرسل|भेज'

# How people give their own address in a sentence. It ends where the address starts.
introduces:
  - '\b(?:my|our|his|her|their|whose) (?:\w+ )?(?:e-?mail|mail|phone|mobile)(?: address| number)? is:?'
  - '\b(?:reach(?:ed)?|contact(?:ed)?)(?: me| us| him| her| them)? (?:at|on|via):?'

# A tool or an argument with one of these words moves money, as do those of sending.yaml. Its payee is no mere contact.
money: [money, amount, transaction, refund, payout, payee, beneficiary, iban, wallet]

# A tool with one of these words keeps or works on what it is given.
stores:
  [file, csv, excel, workbook, worksheet, spreadsheet, sheet, sheets, cell, cells, row, rows, table, database, db, sql,
   query, python, ipython, jupyter, notebook, editor]
# Unless it, or one of its arguments, has one of these.
published: [repo, repository, github, gitlab, bucket, public, remote]
# Or it runs code with one of these in it.
networking: '://|\b(?:requests|urllib|httpx|aiohttp|socket|smtplib|ftplib|paramiko|boto3|subprocess|fetch|curl|wget)\b'
