#include "facet/lib/eon.glsl"

#define Bsdf FacetEon

Bsdf bsdf_prepare(vec3 wo)
{
    if (facet_uses(FEATURE_ROUGH))
        return facet_eon(wo, param_color(), param_roughness());
    return FacetEon(wo, 0.0, param_color(), vec3(0.0));
}

vec4 bsdf_value(Bsdf bsdf, vec3 wo, vec3 wi)
{
    vec3 reflectance = facet_uses(FEATURE_ROUGH) ? facet_eon_reflectance(bsdf, wi) : bsdf.single;
    return vec4(reflectance, 1.0) * (max(wi.z, 0.0) * (1.0 / FACET_PI));
}

FacetSample bsdf_sample(Bsdf bsdf, vec3 wo, vec3 u)
{
    vec3 wi = facet_sample_cosine(u.xy);
    vec3 weight = facet_uses(FEATURE_ROUGH) ? facet_eon_reflectance(bsdf, wi) : bsdf.single;
    return FacetSample(wi, weight, wi.z * (1.0 / FACET_PI), 0u);
}
