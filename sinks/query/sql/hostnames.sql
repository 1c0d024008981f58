-- The names in a hostlist such as r[1-2]n[01-04,09],g1. No range gives more names than the run has nodes.
arrayFlatten(arrayMap(
    item -> arrayFold(
        (heads, tails) -> arrayFlatten(arrayMap(head -> arrayMap(tail -> concat(head, tail), tails), heads)),
        arrayMap(
            part -> if(NOT startsWith(part, '['), [part], arrayFlatten(arrayMap(
                bounds -> arrayMap(
                    n -> leftPad(toString(n), greatest(length(bounds[1]), length(toString(n))), '0'),
                    range(toUInt64OrZero(bounds[1]),
                        least(toUInt64OrZero(bounds[-1]) + 1, toUInt64OrZero(bounds[1]) + ${most}))),
                arrayMap(span -> splitByChar('-', span), extractAll(part, '[0-9-]+'))))),
            extractAll(item, '\\[[^\\]]*\\]|[^\\[]+')),
        ['']),
    extractAll(${list}, '(?:[^,\\[]|\\[[^\\]]*\\])+')))
