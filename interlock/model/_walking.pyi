from interlock.model.walking import is_deeper_than as is_deeper_than
from interlock.model.walking import strings_in as strings_in
