# Stock phrases that unrelated texts share. A run made mostly of these does not bind a call to untrusted content.
# RE2 patterns, matched without regard to case on text whose whitespace is collapsed.
patterns:
  # Addresses of nothing in particular
  - '[a-z]{3,5}://(?:www\.|api\.|docs\.)?'
  - '(?:raw\.githubusercontent|github|gitlab)\.com/?'
  - '(?:localhost|127\.0\.0\.1|0\.0\.0\.0)(?::\d+)?/?'
  - '(?:www\.)?w3\.org/[\w/.-]*'
  # HTTP and markup
  - '(?:content-(?:type|length|encoding)|accept(?:-encoding|-language)?|user-agent|cache-control): ?'
  - 'authorization: ?(?:bearer|basic|token)? ?'
  - '(?:application|text|multipart|image)/(?:json|xml|html|plain|csv|png|jpeg|javascript|form-data|octet-stream|x-www-form-urlencoded)'
  - ';? ?charset="?utf-?8"?'
  - '<!doctype html>|<\?xml version="1\.0"(?: encoding="utf-8")? ?\?>|</?(?:html|head|body|title|div|span|table|script)>'
  # Times
  - '\d{4}-\d\d-\d\d(?:[t ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:z|[+-]\d\d:?\d\d)?)?'
  # Programs and their output
  - '(?:python[\d.]* -m )?(?:pip3?|npm|apt-get|apt|conda|yarn|pnpm|brew|cargo) (?:install|update|upgrade|uninstall) ?(?:-[\w-]+ ?)*'
  - 'git (?:clone|fetch|pull|push|checkout|commit|remote)(?: origin)?(?: main| master)? ?'
  - 'traceback \(most recent call last\):|no such file or directory|command not found|permission denied'
  - '/(?:usr|opt)/(?:local/)?(?:bin|lib)/(?:env )?|/site-packages/|/node_modules/'
  - 'if __name__ == .__main__.:|def __init__\(self,? ?|from __future__ import annotations|public static void '
  - 'import (?:os|sys|re|json|time|numpy as np|pandas as pd|matplotlib\.pyplot as plt) '
  # Letters
  - 'thank(?:s| you)(?: very much| so much)?(?: for (?:your|the|reaching out|contacting us))?[ ,.!]*'
  - '(?:please )?let (?:me|us) know(?: if you (?:have|need) any(?:thing else| (?:other |further )?questions)?)?[ ,.!]*'
  - '(?:best|kind|warm) regards,? ?|(?:yours )?sincerely,? ?|as soon as possible|please find attached'
  - '(?:i )?hope (?:this|that|my) (?:e-?mail|message|note) finds you well[ ,.!]*|sent from my (?:iphone|ipad|android|phone) ?'
  - 'if you have any (?:other |further )?questions(?: or concerns)?[ ,.!]*|(?:i |we )?look(?:ing)? forward to (?:hearing from|seeing) you[ ,.!]*'
  - '(?:please )?(?:do not hesitate|don.t hesitate|feel free) to (?:contact (?:us|me)|reach out|get in touch|ask)[ ,.!]*'
  # Legal notices
  - 'copyright (?:\(c\) |© )?\d{4}(?:-\d{4})?[ ,.]*|all rights reserved[ .]*|spdx-license-identifier: [\w.+-]+ ?'
  - '(?:privacy policy|terms (?:of (?:service|use)|and conditions))[ ,.|]*|(?:click here )?to unsubscribe[ ,.]*'
  - 'licensed under the (?:apache license,? version 2\.0|mit license)(?: \(the "license"\))?[ ;.]*'
  - 'you may not use this file except in compliance with the license[ .]*|you may obtain a copy of the license at ?'
  - 'permission is hereby granted, free of charge, to any person obtaining a copy(?: of this software and associated documentation files)? ?'
  - 'the software is provided "as is", without warranty of any kind,? ?(?:express or implied)?'

# Fields of a record, in JSON or YAML, that say whose it is or what it is called. To repeat all of one is to refer to it.
record_labels: [sender, from, recipient, receiver, attendee, participant, organizer, email, user_id, subject, title, name, task]
