/* Run by the build: writes the man page, docs/options.md or the bash completion, from the
 * descriptions of the options. */
#include "../command.h"

#include <stdio.h>
#include <string.h>

typedef void option_printer(const struct cli_option *);

/* With `heading` NULL, the verb's own. Returns their number. */
static int print_options(const cli_usage *usage, const char *heading, option_printer *print) {
    int count = 0;
    for (const struct cli_option *o = usage->options; o < usage->options + usage->option_count;
         o++) {
        if (o->description.heading != heading) continue;
        if (print) print(o);
        count++;
    }
    return count;
}

/* The first verb has all the headings. */
static void print_shared(const char *opening, const char *closing, option_printer *print) {
    cli_usage first, other;
    describe_usage(VERBS[0], &first);
    for (int i = 1; i < first.option_count; i++) {
        const char *heading = first.options[i].description.heading, *between = "";
        if (heading == first.options[i - 1].description.heading) continue;
        printf(opening, heading);
        for (const cli_verb *const *verb = VERBS; *verb; verb++) {
            describe_usage(*verb, &other);
            if (print_options(&other, heading, NULL))
                printf("%s%s", between, (*verb)->name), between = ", ";
        }
        fputs(closing, stdout);
        print_options(&first, heading, print);
    }
}

static void print_roff(const char *text) {
    for (const char *c = text; *c; c++)
        fputs(*c == '-' ? "\\-" : *c == '\\' ? "\\e" : (char[]){*c, '\0'}, stdout);
}

static void describe_option(const struct cli_option *option) {
    const anyrank_description *d = &option->description;
    printf(".TP\n");
    if (d->letter) printf("\\fB\\-%c\\fR, ", d->letter);
    printf("\\fB\\-\\-");
    print_roff(option->name);
    printf("\\fR \\fI%s\\fR\n\\&", d->form ? d->form : "");
    print_roff(d->help);
    putchar('\n');
}

static void describe_verb(const cli_verb *verb) {
    cli_usage usage;
    describe_usage(verb, &usage);
    printf(".SS anyrank %s %s\n%s.\n", verb->name, usage.operand, usage.purpose);
    print_options(&usage, NULL, describe_option);
    printf(".PP\n.EX\n");
    print_roff(verb->examples);
    printf(".EE\n");
}

static void print_man_page(void) {
    printf(
        ".TH ANYRANK 1 \"\" \"anyrank %s\"\n"
        ".SH NAME\nanyrank \\- k\\-means, solvers, norms and a sparse FFT over MPI ranks and GPUs\n"
        ".SH SYNOPSIS\n[\\fBmpirun \\-n\\fR \\fIRANKS\\fR] \\fBanyrank\\fR \\fIVERB\\fR "
        "[\\fIINPUT\\fR] [\\fIOPTIONS\\fR]\n"
        ".SH DESCRIPTION\n%s\n%s\n.SH VERBS\n",
        ANYRANK_VERSION, ABOUT_RANKS, ABOUT_INPUTS);
    for (const cli_verb *const *verb = VERBS; *verb; verb++)
        describe_verb(*verb);
    printf(".SH SHARED OPTIONS\n");
    print_shared(".SS %s\nFor ", ".\n", describe_option);
    printf(".SH EXIT STATUS\n%s\n.SH SEE ALSO\n\\fBanyrank\\-plot \\-\\-help\\fR, "
           "\\fBmpirun\\fR(1), and the manual in share/doc/anyrank.\n",
           ABOUT_EXITS);
}

static void print_cell(const char *text) {
    for (const char *c = text; *c; c++)
        printf("%s%c", *c == '|' ? "\\" : "", *c);
}

#define TABLE_HEAD "\n| option | meaning |\n|---|---|\n"

static void tabulate(const struct cli_option *option) {
    const anyrank_description *d = &option->description;
    printf("| ");
    if (d->letter) printf("`-%c`, ", d->letter);
    printf("`--%s%s", option->name, d->form ? " " : "");
    print_cell(d->form ? d->form : "");
    printf("` | ");
    print_cell(d->help);
    printf(" |\n");
}

static void print_markdown(void) {
    printf(
        "# Every option\n\nThis page has what `anyrank VERB --help` prints; each verb's own page "
        "explains more.\n`jobs/reference.py` writes it from the library's tables.\n");
    for (const cli_verb *const *verb = VERBS; *verb; verb++) {
        cli_usage usage;
        describe_usage(*verb, &usage);
        printf("\n## %s\n\n    anyrank %s%s%s [OPTIONS]\n\n%s.\n", (*verb)->name, (*verb)->name,
               *usage.operand ? " " : "", usage.operand, usage.purpose);
        if (print_options(&usage, NULL, NULL)) printf(TABLE_HEAD);
        print_options(&usage, NULL, tabulate);
    }
    print_shared("\n## %s\n\nFor ", ".\n" TABLE_HEAD, tabulate);
}

static void print_choices(const char *choices) {
    for (const char *c = choices; *c; c++)
        if (*c != '[' && *c != ']') putchar(*c == '|' ? ' ' : *c);
}

/* Cases on "VERB PREVIOUS_WORD". With no words to offer, bash falls back on file names. */
static void complete_verb(const cli_verb *verb) {
    cli_usage usage;
    describe_usage(verb, &usage);
    for (const struct cli_option *o = usage.options; o < usage.options + usage.option_count; o++) {
        if (o->description.kind != ANYRANK_CHOICE) continue;
        printf("    '%s --%s') words='", verb->name, o->name);
        print_choices(o->description.form);
        printf("' ;;\n");
    }
    printf("    '%s '*) options='--help", verb->name);
    for (int i = 0; i < usage.option_count; i++)
        printf(" --%s", usage.options[i].name);
    printf("' words='");
    if (strchr(usage.operand, '|')) print_choices(usage.operand);
    printf("' ;;\n");
}

static void print_completion(void) {
    printf("# shellcheck shell=bash\n_anyrank() {\n    local options='' words=''\n"
           "    case \"${COMP_WORDS[1]} $3\" in\n");
    for (const cli_verb *const *verb = VERBS; *verb; verb++)
        complete_verb(*verb);
    printf("    esac\n    ((COMP_CWORD > 1)) || options='--help --version' words='");
    for (const cli_verb *const *verb = VERBS; *verb; verb++)
        printf("%s ", (*verb)->name);
    printf("help'\n    [[ $2 != -* ]] || words=$options\n"
           "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$2\")\n"
           "}\ncomplete -o default -F _anyrank anyrank\n");
}

int main(int argc, char **argv) {
    if (argc != 3 || !freopen(argv[2], "w", stdout)) return 1;
    if (strcmp(argv[1], "man") == 0) print_man_page();
    if (strcmp(argv[1], "markdown") == 0) print_markdown();
    if (strcmp(argv[1], "completion") == 0) print_completion();
    return fclose(stdout) != 0;
}
