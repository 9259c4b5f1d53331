#!/bin/sh
# usage: slim.sh BUNDLE
# Replaces the large libraries that FFmpeg links to and the bundle never calls, and removes those that only they need.
set -eu
bundle=$1
unused='libopenvino_c librsvg-2 libcairo libgobject-2.0 libglib-2.0 libshaderc libicuuc libSvtAv1Enc libass libharfbuzz'
needed() { LD_LIBRARY_PATH='' ldd "$bundle"/bin/* | awk '{ print $1 }'; }

# A stand-in has the library's functions, and each ends the process.
for name in $unused; do
    for library in "$bundle/lib/$name".so*; do
        [ -e "$library" ] || continue
        {
            echo '#include <stdio.h>'
            echo '#include <stdlib.h>'
            printf 'void absent(void) { fputs("the GPU bundle leaves out %s\\n", stderr); abort(); }\n' "$name"
            nm -D --defined-only --without-symbol-versions "$library" |
                awk '$2 == "T" && $3 !~ /^_/ { print "void " $3 "(void) __attribute__((alias(\"absent\")));" }'
        } >"$bundle/stand-in.c"
        ${CC:-cc} -shared -fPIC -s -Wl,-Bsymbolic,-soname,"${library##*/}" -o "$library" "$bundle/stand-in.c"
        rm "$bundle/stand-in.c"
    done
done

kept=$(needed)
{
    printf '\nIn this bundle, these libraries are empty stand-ins: %s.\nThese are left out:' "$unused"
    for library in "$bundle"/lib/*.so*; do
        echo "$kept" | grep -qxF "${library##*/}" || { rm "$library" && printf ' %s' "${library##*/}"; }
    done
    echo
} >>"$bundle/NOTICE"
